// This program is an HTTP service that writes an audit record for each request
// through log/slog to a remote store, whose round trip is simulated.
//
// Fault: the slog handler holds its mutex while it writes, and each write waits
// for the store, so requests queue behind one another to log.
package main

import (
	"bytes"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type remoteStore struct{ stored int }

func (s *remoteStore) Write(p []byte) (int, error) {
	time.Sleep(2 * time.Millisecond)
	s.stored += len(p)
	return len(p), nil
}

// A spool takes records at once and forwards them in the background.
type spool struct {
	mu      sync.Mutex
	pending *bytes.Buffer
}

func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending.Write(p)
}

func (s *spool) forward(to io.Writer) {
	batch := new(bytes.Buffer)
	for range time.Tick(50 * time.Millisecond) {
		s.mu.Lock()
		batch, s.pending = s.pending, batch
		s.mu.Unlock()
		_, _ = batch.WriteTo(to)
	}
}

type documents struct{ audit *slog.Logger }

func (d *documents) show(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	d.audit.Info("document read", "id", id, "from", r.RemoteAddr) // want lock-contention
	_, _ = io.WriteString(w, "document "+id+"\n")
}

func reader(base string) {
	c := &http.Client{Transport: &http.Transport{}}
	time.Sleep(rand.N(60 * time.Millisecond))
	for range time.Tick(60 * time.Millisecond) {
		if resp, err := c.Get(base + strconv.Itoa(rand.IntN(5000))); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	var sink io.Writer = new(remoteStore)
	if *fixed {
		s := &spool{pending: new(bytes.Buffer)}
		go s.forward(sink)
		sink = s
	}
	d := &documents{audit: slog.New(slog.NewJSONHandler(sink, nil))}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /documents/{id}", d.show)
	ln := host.Listen()
	go func() { _ = http.Serve(ln, mux) }()
	for range 40 {
		go reader("http://" + ln.Addr().String() + "/documents/")
	}
	<-ctx.Done()
}
