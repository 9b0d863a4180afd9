// This program looks keys up in three replicas at once, whose latency is
// simulated, and takes the first answer.
//
// Fault: the answer channel has room for one late answer, but there are two,
// so the slowest replica's goroutine blocks for good on every lookup.
package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type outcome[T any] struct {
	value T
	err   error
}

func fastest[T any](ctx context.Context, key string, sources ...func(string) (T, error)) (T, error) {
	room := 1
	if *fixed {
		room = len(sources)
	}
	answers := make(chan outcome[T], room)
	for _, source := range sources {
		go func() { // want goroutine-leak
			v, err := source(key)
			answers <- outcome[T]{v, err} // want goroutine-leak
		}()
	}
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

type replica struct {
	zone    string
	latency time.Duration
}

func (r replica) get(key string) (string, error) {
	time.Sleep(r.latency + rand.N(r.latency))
	return key + "@" + r.zone, nil
}

func main() {
	ctx := host.Start()
	near := replica{"a", 2 * time.Millisecond}
	mid := replica{"b", 3 * time.Millisecond}
	far := replica{"c", 8 * time.Millisecond}
	for range 4 {
		go func() {
			for range time.Tick(16 * time.Millisecond) {
				key := "user/" + strconv.Itoa(rand.IntN(1e6))
				if _, err := fastest(ctx, key, near.get, mid.get, far.get); err != nil {
					return
				}
			}
		}()
	}
	<-ctx.Done()
}
