// This program is a JSON HTTP service that summarises a series of numbers,
// driven nearly flat out by 16 clients that each wait for their answer.
//
// It has no fault: connections are reused, and its system calls, garbage and
// scheduling are the ordinary price of HTTP and JSON under load.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type series struct {
	Name   string    `json:"name"`
	Values []float64 `json:"values"`
}

type summary struct {
	Name             string
	Min, Median, Max float64
}

func summarise(w http.ResponseWriter, r *http.Request) {
	s := series{Values: make([]float64, 0, 128)}
	if err := json.NewDecoder(r.Body).Decode(&s); err != nil || len(s.Values) == 0 {
		http.Error(w, "bad series", http.StatusBadRequest)
		return
	}
	v := s.Values
	slices.Sort(v)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(summary{s.Name, v[0], v[len(v)/2], v[len(v)-1]})
}

func call(ctx context.Context, client *http.Client, url string) {
	s := series{Name: "latency", Values: make([]float64, 100)}
	for ctx.Err() == nil {
		for i := range s.Values {
			s.Values[i] = rand.ExpFloat64()
		}
		body := host.Must(json.Marshal(s))
		resp := host.Must(client.Post(url, "application/json", bytes.NewReader(body))) //nolint:bodyclose // closed below; the linter cannot see through Must
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
		time.Sleep(time.Millisecond)
	}
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	go func() { _ = http.Serve(ln, http.HandlerFunc(summarise)) }()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	for range 16 {
		go call(ctx, client, "http://"+ln.Addr().String())
	}
	<-ctx.Done()
}
