// Command user is built in a module of its own, to show that the public packages can be imported.
package main

import (
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/gowhy/gowhy/agent"
	"github.com/gowhy/gowhy/pidinfo"
)

func main() {
	sampler, err := pidinfo.New(pidinfo.Options{PIDs: []int{os.Getpid()}})
	if err != nil {
		log.Fatal(err)
	}
	defer sampler.Close()
	sample, err := sampler.Sample()
	if err != nil || len(sample.Processes) != 1 {
		log.Fatal("no sample: ", err)
	}
	answer, request := httptest.NewRecorder(), httptest.NewRequest("GET", "http://localhost/debug/pprof/heap", nil)
	request.RemoteAddr = "127.0.0.1:1"
	agent.Handler().ServeHTTP(answer, request)
	fmt.Println(sample.Processes[0].Name, "sampled itself, and the agent answered", answer.Code)
}
