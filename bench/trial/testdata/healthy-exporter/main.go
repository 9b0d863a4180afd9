// This program compresses pages of metrics for its scrapers, and reads its own
// memory statistics once a second.
//
// It has no fault: the gzip writers are pooled, and one short pause a second
// is harmless.
package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var (
	writers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	heap    atomic.Uint64
)

func scrape(out *bytes.Buffer, page []byte) error {
	zip := writers.Get().(*gzip.Writer)
	defer writers.Put(zip)
	zip.Reset(out)
	fmt.Fprintln(zip, "heap_bytes", heap.Load())
	host.Must(zip.Write(page))
	return zip.Close()
}

func scraper(page []byte) {
	var out bytes.Buffer
	for range time.Tick(20 * time.Millisecond) {
		out.Reset()
		if err := scrape(&out, page); err != nil {
			panic(err)
		}
	}
}

func main() {
	ctx := host.Start()
	var page []byte
	for i := range 1000 {
		page = fmt.Appendf(page, "requests_total{route=\"/r/%d\",code=\"200\"} %d\n", i, rand.IntN(1e6))
	}
	for range 4 {
		go scraper(page)
	}
	var stats runtime.MemStats
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			runtime.ReadMemStats(&stats)
			heap.Store(stats.HeapAlloc)
		}
	}
}
