// This program is a JSON HTTP API that prices shopping baskets, with clients
// calling it about 400 times a second.
//
// It has no fault: it allocates, makes system calls and takes a lock for each
// request, all in ordinary amounts.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type line struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents,omitempty"`
}

type basket struct {
	Lines []line `json:"lines"`
	Total int    `json:"total,omitempty"`
}

type shop struct {
	mu     sync.RWMutex
	prices map[string]int
}

func (s *shop) price(w http.ResponseWriter, r *http.Request) {
	var b basket
	if err := json.NewDecoder(r.Body).Decode(&b); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.RLock()
	for i, l := range b.Lines {
		b.Lines[i].Cents = l.Quantity * s.prices[l.SKU]
		b.Total += b.Lines[i].Cents
	}
	s.mu.RUnlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(b)
}

func sku(n int) string { return fmt.Sprintf("SKU-%05d", n) }

func customer(c *http.Client, url string) {
	for {
		time.Sleep(rand.N(60 * time.Millisecond))
		var b basket
		for range 5 + rand.IntN(30) {
			b.Lines = append(b.Lines, line{SKU: sku(rand.IntN(5000)), Quantity: 1 + rand.IntN(4)})
		}
		resp, err := c.Post(url, "application/json", bytes.NewReader(host.Must(json.Marshal(b))))
		if err != nil {
			continue
		}
		_ = json.NewDecoder(resp.Body).Decode(&b)
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

func main() {
	ctx := host.Start()
	s := &shop{prices: map[string]int{}}
	for n := range 5000 {
		s.prices[sku(n)] = 99 + rand.IntN(9000)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /price", s.price)
	ln := host.Listen()
	go func() { _ = http.Serve(ln, mux) }()

	c := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	for range 12 {
		go customer(c, "http://"+ln.Addr().String()+"/price")
	}
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		s.mu.Lock()
		s.prices[sku(rand.IntN(5000))] = 99 + rand.IntN(9000)
		s.mu.Unlock()
	}
}
