// This program downloads and checks objects from an HTTPS store, which it also
// runs.
//
// It has no fault: it keeps its connection, and shakes hands again only when
// the store hangs up, after every 500 requests.
package main

import (
	"crypto/sha512"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

func download(c *http.Client, url string, into []byte) [sha512.Size]byte {
	resp, err := c.Get(url)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	host.Must(io.ReadFull(resp.Body, into))
	host.Must(io.Copy(io.Discard, resp.Body))
	return sha512.Sum512(into)
}

func main() {
	ctx := host.Start()
	object := make([]byte, 128<<10)
	var served atomic.Int64
	store := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if served.Add(1)%500 == 0 {
			w.Header().Set("Connection", "close")
		}
		_, _ = w.Write(object)
	}))
	defer store.Close()
	want, buf := sha512.Sum512(object), make([]byte, len(object))
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 4 {
			if download(store.Client(), store.URL, buf) != want {
				panic("the object is damaged")
			}
		}
	}
}
