package web

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/field/harness"
)

// loadTimeout is how long the load waits for a reply, which bounds what a hung server piles up.
const loadTimeout = 5 * time.Second

// A Route is one stream of GET requests.
type Route struct {
	Path  string
	Every time.Duration
	Burst int // requests at each interval; 0 means 1
}

// Load returns the role "load", which sends requests to the address given to harness.Spawn.
// The load is open-loop: a request is sent on time whether or not earlier ones were answered.
// The child prints each route's latency when it exits.
func Load(routes ...Route) harness.Role {
	return harness.Role{Name: "load", Run: func() {
		client := NewClient(loadTimeout)
		fmt.Println("driving")
		for _, route := range routes {
			s := &stream{route: route, client: client}
			harness.AtExit(s.printLatency)
			go s.run()
		}
	}}
}

// A stream sends one route's requests and records how they fared.
type stream struct {
	route  Route
	client *http.Client

	mu        sync.Mutex
	latencies []time.Duration
	failures  int
}

func (s *stream) run() {
	n := 0
	for range time.Tick(s.route.Every) {
		for range max(s.route.Burst, 1) {
			n++
			go s.request(n)
		}
	}
}

func (s *stream) request(n int) {
	start := time.Now()
	resp, err := s.client.Get(fmt.Sprintf("http://%s%s?n=%d", harness.Peer(), s.route.Path, n))
	if err == nil {
		_, err = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latencies = append(s.latencies, time.Since(start))
	if err != nil || resp.StatusCode == http.StatusInternalServerError {
		s.failures++
	}
}

func (s *stream) printLatency() {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(s.latencies)
	if n == 0 {
		return
	}
	slices.Sort(s.latencies)
	millis := func(percentile int) float64 { return s.latencies[n*percentile/100].Seconds() * 1000 }
	fmt.Fprintf(os.Stderr, "load: %s n=%d failed=%d p50=%.1fms p99=%.1fms\n", s.route.Path, n, s.failures, millis(50), millis(99))
}
