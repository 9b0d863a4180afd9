package agent_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gowhy/gowhy/agent"
)

func ExampleStart() {
	// Port 0 picks a free one. A service would say "localhost:6060", and never close it.
	server, err := agent.Start("localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	answer, err := http.Get("http://" + server.Addr + "/debug/pprof/heap")
	if err != nil {
		log.Fatal(err)
	}
	defer answer.Body.Close()
	fmt.Println(answer.Status)
	// Output: 200 OK
}

func ExampleHandler() {
	mux := http.NewServeMux()
	mux.Handle("/admin/", agent.Handler(agent.Token("from a secret store")))

	for _, token := range []string{"a guess", "from a secret store"} {
		answer, request := httptest.NewRecorder(), httptest.NewRequest("GET", "/admin/goroutine", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		mux.ServeHTTP(answer, request)
		fmt.Println(answer.Code)
	}
	// Output:
	// 401
	// 200
}

func ExampleSnapshot() {
	server, err := agent.Start("localhost:0", agent.FlightRecorder(10*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	checkout := func() {
		began := time.Now()
		time.Sleep(30 * time.Millisecond)
		if took := time.Since(began); took > 20*time.Millisecond {
			fmt.Println(agent.Snapshot("checkout took " + took.String()))
		}
	}
	checkout()
	checkout()
	// Output:
	// <nil>
	// agent: no snapshot was taken, since the last one came just before
}
