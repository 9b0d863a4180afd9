// This program keeps a product catalogue in memory and renders pages from it.
//
// Fault: the catalogue has outgrown the memory limit that was chosen for it,
// so a trickle of garbage starts one collection after another.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type product struct {
	name        string
	description []byte
	related     [3]*product
	etag        [sha256.Size]byte
}

func (p *product) page() []byte {
	page := make([]byte, 0, 2048)
	page = fmt.Appendf(page, "<h1>%s</h1><p>%s</p>", p.name, p.description)
	for _, r := range p.related {
		page = fmt.Appendf(page, "<li>%s: %.200s</li>", r.name, r.description)
	}
	return page
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	catalogue := make([]*product, 54_000)
	for i := range catalogue {
		catalogue[i] = &product{name: fmt.Sprint("product ", i), description: bytes.Repeat([]byte("durable "), 112)}
	}
	for _, p := range catalogue {
		for i := range p.related {
			p.related[i] = catalogue[rand.IntN(len(catalogue))]
		}
	}
	limit := int64(60 << 20)
	if *fixed {
		limit = 200 << 20
	}
	debug.SetMemoryLimit(limit)

	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 100 {
			p := catalogue[rand.IntN(len(catalogue))]
			p.etag = sha256.Sum256(p.page())
		}
	}
}
