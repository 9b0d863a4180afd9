// Keeps the state of containers, and supervises the runtime daemon that runs them.
//
// Symptom: cpu
// Kind: error loop
// Source: https://github.com/moby/moby/issues/37742
// Lead: busy-loop
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"example.com/field/harness"
)

type container struct {
	Name     string
	Restarts int
	Labels   map[string]string
}

func snapshot(containers []container, n int) {
	containers[n%len(containers)].Restarts++
	state := harness.Must(json.Marshal(containers))
	harness.Sink.Add(int64(len(state)))
}

func main() {
	harness.Start()
	journal := harness.Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	s := &supervisor{
		daemon: socketDaemon{path: filepath.Join(harness.TempDir(), "runtime.sock")},
		log:    slog.New(slog.NewTextHandler(journal, nil)),
	}
	go s.monitor(context.Background())

	containers := make([]container, 60)
	for i := range containers {
		containers[i] = container{Name: fmt.Sprint("web-", i), Labels: map[string]string{"tier": "front"}}
	}
	go harness.Pace(50, func(n int) { snapshot(containers, n) })
	harness.Run()
}
