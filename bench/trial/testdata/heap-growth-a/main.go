// This program is an HTTP endpoint that remembers each request's body under its
// idempotency key, so that it can tell a retry from a conflicting reuse.
//
// Fault: keys are never forgotten, so every body stays in memory.
package main

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type intake struct {
	mu     sync.Mutex
	seen   map[string][]byte
	recent [256]string
	count  int
}

// admit reports whether body is new, or the same as before, for this key.
func (in *intake) admit(key string, body []byte) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if first, ok := in.seen[key]; ok {
		return bytes.Equal(first, body)
	}
	in.seen[key] = bytes.Clone(body) // want heap-growth
	if *fixed {
		slot := &in.recent[in.count%len(in.recent)]
		delete(in.seen, *slot)
		*slot = key
	}
	in.count++
	return true
}

func (in *intake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	switch {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case in.admit(r.Header.Get("Idempotency-Key"), body):
		w.WriteHeader(http.StatusNoContent)
	default:
		w.WriteHeader(http.StatusConflict)
	}
}

func submit(url string) {
	invoice := bytes.Repeat([]byte("item=widget;qty=3;cents=1250\n"), 280)
	for range time.Tick(5 * time.Millisecond) {
		req := host.Must(http.NewRequest(http.MethodPost, url, bytes.NewReader(invoice)))
		req.Header.Set("Idempotency-Key", rand.Text())
		if resp, err := http.DefaultClient.Do(req); err == nil {
			resp.Body.Close()
		}
	}
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	go func() { _ = http.Serve(ln, &intake{seen: map[string][]byte{}}) }()
	for range 2 {
		go submit("http://" + ln.Addr().String() + "/invoices")
	}
	<-ctx.Done()
}
