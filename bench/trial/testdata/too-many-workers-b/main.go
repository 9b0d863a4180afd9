// This program screens batches of payments against a watch list by edit
// distance, one batch after another with a short pause between them.
//
// Fault: the limit on payments in flight is 500, the size of a batch, so each
// gets a goroutine at once and waits far longer for a processor than it runs.
package main

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type name [20]byte

func randomName() (n name) {
	for i := range n {
		n[i] = 'a' + byte(rand.IntN(26))
	}
	return n
}

func distance(a, b *name) int {
	var row [len(b) + 1]int
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

type payment struct {
	payee   name
	nearest int
}

func each[T any](items []T, limit int, do func(*T)) {
	slots := make(chan struct{}, limit)
	var wg sync.WaitGroup
	for i := range items {
		slots <- struct{}{}
		wg.Add(1)
		task := func() { // want too-many-workers
			defer wg.Done()
			do(&items[i])
			<-slots
		}
		go task() // want too-many-workers
	}
	wg.Wait()
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	limit := 500
	if *fixed {
		limit = runtime.GOMAXPROCS(0)
	}

	watched := make([]name, 900)
	for i := range watched {
		watched[i] = randomName()
	}
	batch := make([]payment, 500)
	for ctx.Err() == nil {
		for i := range batch {
			batch[i] = payment{payee: randomName(), nearest: len(name{})}
		}
		each(batch, limit, func(p *payment) {
			for i := range watched {
				p.nearest = min(p.nearest, distance(&p.payee, &watched[i]))
			}
		})
		time.Sleep(30 * time.Millisecond)
	}
}
