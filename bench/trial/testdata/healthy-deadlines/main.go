// This program handles a few thousand requests a second, each in its own
// goroutine, under a timeout, with a call to a simulated backend under another.
//
// It has no fault: every timeout is cancelled, and the only ones that fire
// belong to the one backend call in two hundred that really stalls.
package main

import (
	"context"
	"crypto/sha512"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type gateway struct {
	document       []byte
	served, failed atomic.Int64
}

func (g *gateway) fetch(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 150*time.Millisecond)
	defer cancel()
	latency := 2*time.Millisecond + rand.N(15*time.Millisecond)
	if rand.IntN(200) == 0 {
		latency = time.Second
	}
	reply := time.NewTimer(latency)
	defer reply.Stop()
	select {
	case <-reply.C:
		return g.document, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *gateway) handle(ctx context.Context) (etag [sha512.Size]byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for range 2 {
		var doc []byte
		if doc, err = g.fetch(ctx); err == nil {
			return sha512.Sum512(doc), nil
		}
	}
	return etag, err
}

func main() {
	ctx := host.Start()
	g := &gateway{document: make([]byte, 32<<10)}
	for tick := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 5 {
			go func() {
				if _, err := g.handle(ctx); err != nil {
					g.failed.Add(1)
				} else {
					g.served.Add(1)
				}
			}()
		}
	}
}
