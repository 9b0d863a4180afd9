// This program scores a batch of documents twice a second, on every P at once,
// in a cgroup that it makes below its own. It needs Linux and root.
//
// Fault: the quota is 0.3 cores and GOMAXPROCS is 4, so each batch uses up
// the quota early in the period and the kernel pauses the whole process.
package main

import (
	"crypto/sha512"
	"runtime"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type document struct {
	body  []byte
	score byte
}

func scoreAll(docs []document) {
	var wg sync.WaitGroup
	procs := runtime.GOMAXPROCS(0)
	for first := range procs {
		wg.Go(func() {
			for i := first; i < len(docs); i += procs {
				docs[i].score = sha512.Sum512(docs[i].body)[0]
			}
		})
	}
	wg.Wait()
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	quota, procs := period*3/10, 4
	if *fixed {
		quota, procs = 3*period, 2
	}
	runtime.GOMAXPROCS(procs)
	leave := enterCgroup(quota)
	defer leave()

	corpus := make([]byte, 1<<20)
	docs := make([]document, 520)
	for i := range docs {
		docs[i].body = corpus[i*64:][:64<<10]
	}
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			scoreAll(docs)
		}
	}
}

// period is the kernel's default, which a new cgroup starts with.
const period = 100 * time.Millisecond
