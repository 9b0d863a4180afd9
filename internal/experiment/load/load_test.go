package load

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func run(t *testing.T, s Spec, d time.Duration, handler http.HandlerFunc) Result {
	server := httptest.NewServer(handler)
	defer server.Close()
	s.URL = server.URL
	g, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	return g.Run(t.Context(), d)
}

// stalling holds every request until a second after the first.
func stalling() http.HandlerFunc {
	var once sync.Once
	return func(http.ResponseWriter, *http.Request) { once.Do(func() { time.Sleep(time.Second) }) }
}

func TestAStallIsChargedToEveryRequestItDelayed(t *testing.T) {
	// The higher rate uses up the connections, so that requests cannot even be sent when they are due.
	for _, rate := range []float64{100, 2000} {
		r := run(t, Spec{Rate: rate}, time.Second, stalling())
		// All were due within the stall, and so waited from a second down to nothing. A busy machine only adds to that.
		if r.Requests != int(rate) || r.Errors != 0 || r.Mean < 495*time.Millisecond || r.P50 < 485*time.Millisecond || r.P95 < 935*time.Millisecond {
			t.Errorf("at %v a second: %+v", rate, r)
		}
	}
}

func TestAClosedLoopWaitsForItsAnswers(t *testing.T) {
	var inFlight, most atomic.Int64
	r := run(t, Spec{Concurrency: 3}, 200*time.Millisecond, func(http.ResponseWriter, *http.Request) {
		if n := inFlight.Add(1); n > most.Load() {
			most.Store(n)
		}
		time.Sleep(50 * time.Millisecond)
		inFlight.Add(-1)
	})
	if r.Requests < 3 || r.Requests > 12 || most.Load() > 3 {
		t.Errorf("%d at once: %+v", most.Load(), r)
	}
}

func TestRequestsAreAsAskedAndFailuresCount(t *testing.T) {
	var served atomic.Int64
	spec := Spec{Rate: 100, Method: http.MethodPut, Header: http.Header{"Host": {"shop"}, "X-Id": {"7"}}, Body: []byte("order")}
	r := run(t, spec, 100*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "order" || r.Method != http.MethodPut || r.Host != "shop" || r.Header.Get("X-Id") != "7" || r.URL.Path != "/" {
			t.Errorf("%q in %+v", body, r)
		}
		if served.Add(1)%2 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}
	})
	if r.Requests != 10 || r.Errors != 5 || r.FirstError != "status 503 Service Unavailable" {
		t.Errorf("%+v", r)
	}
}
