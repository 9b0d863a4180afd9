package collect

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/capture"
)

// A mock is a pprof server that answers at once, with tiny profiles of a process that is not this one.
type mock struct {
	*httptest.Server
	// intercept, if it returns true, has answered the request for this handler.
	intercept func(handler string, w http.ResponseWriter, r *http.Request) bool

	mu       sync.Mutex
	requests []string
}

func newMock(t *testing.T, intercept func(string, http.ResponseWriter, *http.Request) bool) *mock {
	m := &mock{intercept: intercept}
	m.Server = httptest.NewUnstartedServer(m)
	t.Cleanup(m.Close)
	return m
}

func startMock(t *testing.T, intercept func(string, http.ResponseWriter, *http.Request) bool) *mock {
	m := newMock(t, intercept)
	m.Start()
	return m
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.requests = append(m.requests, r.URL.RequestURI())
	m.mu.Unlock()
	handler := path.Base(r.URL.Path)
	if m.intercept != nil && m.intercept(handler, w, r) {
		return
	}
	sampleType := map[string]string{"profile": "cpu", "heap": "inuse_space", "goroutine": "goroutine", "block": "delay", "mutex": "delay"}[handler]
	switch {
	case handler == "trace":
		fmt.Fprint(w, "go 1.26 trace\x00\x00\x00events")
	case r.FormValue("debug") == "2":
		fmt.Fprint(w, "goroutine 1 [running]:\nmain.main()\n\tmain.go:1\n")
	case sampleType == "":
		http.NotFound(w, r)
	default:
		p := profile.Profile{SampleType: []*profile.ValueType{{Type: sampleType}}, Sample: []*profile.Sample{{Value: []int64{10}}}}
		_ = p.Write(w)
	}
}

// asked returns the requests so far that contain text.
func (m *mock) asked(text string) (requests []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.requests {
		if strings.Contains(r, text) {
			requests = append(requests, r)
		}
	}
	return requests
}

func options() Options {
	return Options{Duration: DefaultDuration, Timeout: time.Minute, TraceBytes: DefaultTraceBytes}
}

func mustCollect(t *testing.T, target string, o Options) *capture.Capture {
	t.Helper()
	return mustCollectUntil(t.Context(), t, target, o)
}

func mustCollectUntil(ctx context.Context, t *testing.T, target string, o Options) *capture.Capture {
	t.Helper()
	c, err := Collect(ctx, []string{target}, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func wantSource(t *testing.T, c *capture.Capture, name string, status capture.Status, reason string) {
	t.Helper()
	for _, s := range c.Sources {
		if s.Name == name && s.Status == status && strings.Contains(s.Reason, reason) {
			return
		}
	}
	t.Errorf("want %s %s with %q, got %+v", name, status, reason, c.Sources)
}

func archive(t *testing.T, c *capture.Capture) string {
	var b bytes.Buffer
	if err := c.Write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}
