// This program serves a deflated status page over HTTP to a few pollers.
//
// Fault: the middleware makes a new compressor, about a megabyte of tables,
// for every small response.
package main

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var (
	fixed = host.FixedFlag()
	spare sync.Pool
)

type encodedResponse struct {
	http.ResponseWriter
	body io.Writer
}

func (e encodedResponse) Write(p []byte) (int, error) { return e.body.Write(p) }

func encoded(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		z, ok := spare.Get().(*flate.Writer)
		if ok {
			z.Reset(w)
		} else {
			z, _ = flate.NewWriter(w, flate.BestSpeed) // want repeated-setup
		}
		w.Header().Set("Content-Encoding", "deflate")
		next(encodedResponse{w, z}, r)
		z.Close()
		if *fixed {
			spare.Put(z)
		}
	}
}

func statusPage() http.HandlerFunc {
	var page bytes.Buffer
	for i := range 150 {
		fmt.Fprintf(&page, "node-%03d up load=%d.%02d queue=%d\n", i, i%4, i*37%100, i*i%53)
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = w.Write(page.Bytes())
	}
}

func poll(url string) {
	c := &http.Client{Transport: &http.Transport{}}
	for range time.Tick(4 * time.Millisecond) {
		if resp, err := c.Get(url); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
	}
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	go func() { _ = http.Serve(ln, encoded(statusPage())) }()
	for range 3 {
		go poll("http://" + ln.Addr().String() + "/status")
	}
	<-ctx.Done()
}
