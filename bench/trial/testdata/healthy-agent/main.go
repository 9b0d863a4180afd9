// This program is a node agent with little to do: it renews leases, rereads its
// settings once a second, and keeps workers ready for the occasional command.
//
// It has no fault: what little CPU it uses is nearly all scheduler, timers and
// system calls, and its parked goroutines are waiting for work.
package main

import (
	"encoding/json"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type settings struct {
	Region string
	Drain  bool
}

type agent struct {
	settings atomic.Pointer[settings]
	leases   [300]atomic.Int64
	commands chan int
}

func (a *agent) reload(path string) {
	s := new(settings)
	if err := json.Unmarshal(host.Must(os.ReadFile(path)), s); err != nil {
		log.Panic(err)
	}
	a.settings.Store(s)
}

func (a *agent) renew(lease int) {
	a.leases[lease].Store(time.Now().Add(10 * time.Second).Unix())
}

func (a *agent) hold(lease int) {
	time.Sleep(rand.N(2 * time.Second))
	for range time.Tick(2 * time.Second) {
		a.renew(lease)
	}
}

func (a *agent) obey() {
	for lease := range a.commands {
		if !a.settings.Load().Drain {
			a.renew(lease)
		}
	}
}

func main() {
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "trial-agent-"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "settings.json")
	if err := os.WriteFile(path, []byte(`{"Region":"north"}`), 0o600); err != nil {
		log.Panic(err)
	}

	a := &agent{commands: make(chan int)}
	a.reload(path)
	for lease := range len(a.leases) {
		go a.hold(lease)
	}
	for range 128 {
		go a.obey()
	}
	reload, command := time.Tick(time.Second), time.Tick(150*time.Millisecond)
	for {
		select {
		case <-reload:
			a.reload(path)
		case <-command:
			a.commands <- rand.IntN(len(a.leases))
		case <-ctx.Done():
			return
		}
	}
}
