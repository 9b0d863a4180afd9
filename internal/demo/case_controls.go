package demo

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

// The controls are healthy, and each looks a little like one of the sick cases.

func busyCompute(bool) error {
	go func() {
		for seed := uint64(0); ; seed++ {
			result.Add(digest(seed, 1_000_000))
		}
	}()
	return nil
}

// peers keeps the far ends of the idle connections from being collected, which would close them.
var peers []net.Conn

func idleConnections(bool) error {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	for range 2000 {
		peer, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			return err
		}
		peers = append(peers, peer)
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		go func() { _, _ = io.Copy(io.Discard, conn) }()
	}
	return nil
}

type quote struct {
	Symbol string `json:"symbol"`
	Price  uint64 `json:"price"`
}

func steadyHTTP(bool) error {
	address, err := serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(quote{r.URL.Path, digest(uint64(len(r.URL.Path)), 20_000)})
	}))
	if err != nil {
		return err
	}
	for range 8 {
		client := &http.Client{Transport: new(http.Transport)}
		every(8*time.Millisecond, func() {
			resp, err := client.Get("http://" + address + "/quote")
			if err != nil {
				return
			}
			defer resp.Body.Close()
			var q quote
			if body, err := io.ReadAll(resp.Body); err == nil && json.Unmarshal(body, &q) == nil {
				result.Add(q.Price)
			}
		})
	}
	return nil
}

// cacheWarmup looks up random pages of a fixed set, so misses, and growth, die away.
func cacheWarmup(bool) error {
	const pages, pageBytes = 8000, 8 << 10
	cache := map[int][]byte{}
	var reply []byte
	every(5*time.Millisecond, func() {
		for range 10 {
			id := rand.IntN(pages)
			if cache[id] == nil {
				cache[id] = make([]byte, pageBytes)
			}
			reply = make([]byte, 2*pageBytes)
			reply[copy(reply, cache[id])] = byte(digest(uint64(id), 20_000))
		}
	})
	return nil
}

func workerPool(bool) error {
	jobs := make(chan uint64, 64)
	for range 4 {
		go func() {
			for job := range jobs {
				result.Add(digest(job, 100_000))
			}
		}()
	}
	every(20*time.Millisecond, func() {
		for job := range uint64(40) {
			jobs <- job
		}
	})
	return nil
}
