// Package load sends HTTP requests to one URL and times them.
//
// At a fixed rate, a request is timed from when it was due, not from when it could be sent.
// A server that stalls is thus charged for every request that it delayed, where a client
// that waits for each answer would record one slow request and omit the rest.
package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gowhy/gowhy/internal/histogram"
)

const (
	// requestTimeout is when a request counts as failed, from when it was due.
	requestTimeout = 10 * time.Second
	// MaxConnections stays under the usual limit of 1,024 open files, on both sides.
	// Further requests wait for a connection, on the clock.
	MaxConnections = 900
)

// A Spec describes the load. One of Rate and Concurrency is set.
type Spec struct {
	URL    string
	Method string
	Header http.Header
	Body   []byte

	Rate        float64 // requests a second, whatever the answers do
	Concurrency int     // clients that each send a request when their last is answered
}

// A Result sums up a spell of load. Failed requests are timed too: leaving out the ones
// that timed out would flatter the server.
type Result struct {
	Requests, Errors int
	FirstError       string
	Elapsed          time.Duration // until the last answer

	Mean, P50, P95, P99 time.Duration
	// Lag is the 99th percentile of how late the generator itself was.
	Lag time.Duration
}

// A Generator keeps its connections from one spell of load to the next.
type Generator struct {
	spec      Spec
	transport *http.Transport
	request   *http.Request
}

// New returns a generator, which must be closed. It uses no proxy and follows no redirect,
// so nothing is sent to any host but the URL's.
func New(s Spec) (*Generator, error) {
	request, err := http.NewRequest(s.Method, s.URL, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot make a request: %w", withoutURL(err))
	}
	if s.Header != nil {
		request.Header = s.Header.Clone()
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	request.ContentLength = int64(len(s.Body))
	return &Generator{s, &http.Transport{MaxIdleConnsPerHost: MaxConnections, DisableCompression: true}, request}, nil
}

// Close drops the connections.
func (g *Generator) Close() { g.transport.CloseIdleConnections() }

// Run sends load for d, and waits for the answers. If ctx ends first, the result is of no use.
func (g *Generator) Run(ctx context.Context, d time.Duration) Result {
	t := &tally{latency: histogram.NewPrecise(), lag: histogram.NewPrecise()}
	began := time.Now()
	if g.spec.Concurrency > 0 {
		g.closedLoop(ctx, began.Add(d), t)
	} else {
		g.openLoop(ctx, began, d, t)
	}
	t.Elapsed = time.Since(began)
	t.Mean = t.latency.Mean()
	t.P50 = t.latency.Quantile(0.50)
	t.P95 = t.latency.Quantile(0.95)
	t.P99 = t.latency.Quantile(0.99)
	t.Lag = t.lag.Quantile(0.99)
	return t.Result
}

func (g *Generator) closedLoop(ctx context.Context, end time.Time, t *tally) {
	var clients sync.WaitGroup
	for range g.spec.Concurrency {
		clients.Go(func() {
			for now := time.Now(); now.Before(end) && ctx.Err() == nil; now = time.Now() {
				t.add(now, g.send(ctx, now))
			}
		})
	}
	clients.Wait()
}

func (g *Generator) openLoop(ctx context.Context, began time.Time, d time.Duration, t *tally) {
	alarm := newAlarm(ctx)
	defer alarm.close()
	var senders sync.WaitGroup
	queue := make(chan time.Time)
	started := 0
	var heldUntil time.Time // by the server, which had every connection
	for i := 0.0; i < d.Seconds()*g.spec.Rate && ctx.Err() == nil; i++ {
		due := began.Add(time.Duration(i / g.spec.Rate * float64(time.Second)))
		alarm.sleepUntil(due)
		if due.After(heldUntil) {
			t.lag.Add(time.Since(due))
		}
		select {
		case queue <- due:
			continue
		default:
		}
		if started == MaxConnections {
			queue <- due
			heldUntil = time.Now()
			continue
		}
		started++
		senders.Go(func() {
			for due, more := due, true; more; due, more = <-queue {
				t.add(due, g.send(ctx, due))
			}
		})
	}
	close(queue)
	alarm.sleepUntil(began.Add(d))
	senders.Wait()
}

// Probe sends one request, and returns the answer's status.
func (g *Generator) Probe(ctx context.Context) (status int, err error) {
	request := g.request.WithContext(ctx)
	if len(g.spec.Body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(g.spec.Body)), nil }
		request.Body, _ = request.GetBody()
	}
	response, err := g.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func (g *Generator) send(ctx context.Context, due time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, due.Add(requestTimeout))
	defer cancel()
	switch status, err := g.Probe(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer in %s", requestTimeout)
	case err != nil:
		return err
	case status >= http.StatusBadRequest:
		return errors.New(strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(status))))
	}
	return nil
}

// withoutURL keeps a password in the URL out of an error.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

type tally struct {
	mu sync.Mutex
	Result
	latency *histogram.Durations
	lag     *histogram.Durations // the dispatcher's alone, so not under mu
}

func (t *tally) add(due time.Time, err error) {
	took := time.Since(due)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latency.Add(took)
	t.Requests++
	if err != nil {
		if t.Errors++; t.Errors == 1 {
			t.FirstError = err.Error()
		}
	}
}
