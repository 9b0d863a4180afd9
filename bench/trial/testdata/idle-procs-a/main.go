// This program is a small HTTP price service that asks each of its suppliers
// for a quote and answers with the best one, under a light steady load.
//
// Fault: GOMAXPROCS is 96, the size of the node, for a load that fits on one
// core, so each request wakes threads that find nothing to do and park again.
package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type supplier struct{ rate, margin float64 }

func (s supplier) quote(months int) float64 {
	time.Sleep(rand.N(8 * time.Millisecond)) // The supplier's round trip.
	total := 0.0
	for m := range months {
		total += s.margin * math.Pow(1+s.rate, float64(m)/12)
	}
	return total
}

type market []supplier

func (m market) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	quotes := make([]float64, len(m))
	var wg sync.WaitGroup
	for i, s := range m {
		wg.Go(func() { quotes[i] = s.quote(12) })
	}
	wg.Wait()
	fmt.Fprintf(w, "%.2f\n", slices.Min(quotes))
}

func shopper(url string) {
	c := &http.Client{Transport: &http.Transport{}}
	for range time.Tick(10 * time.Millisecond) {
		resp, err := c.Get(url)
		if err != nil {
			continue
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	if *fixed {
		runtime.GOMAXPROCS(1)
	} else {
		runtime.GOMAXPROCS(96)
	}

	var m market
	for i := range 24 {
		m = append(m, supplier{rate: 0.02 + float64(i)/200, margin: 40 - float64(i)})
	}
	ln := host.Listen()
	go func() { _ = http.Serve(ln, m) }()
	for range 12 {
		go shopper("http://" + ln.Addr().String())
		time.Sleep(time.Millisecond)
	}
	<-ctx.Done()
}
