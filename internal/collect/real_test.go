package collect

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	_ "net/http/pprof" // the target of these tests is this process, or a child like it
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/demo"
	"github.com/gowhy/gowhy/internal/testenv"
)

const childVariable = "COLLECT_TEST_CHILD"

func TestMain(m *testing.M) {
	if c, ok := demo.Find(os.Getenv(childVariable)); ok {
		if c.Serve(false, os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func TestLocalProcessIsFoundButNotThroughAProxy(t *testing.T) {
	testenv.Linux(t)
	t.Parallel()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), childVariable+"=goroutine-leak")
	child, err := demo.Start(t.Context(), cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer child.Stop()
	o := options()
	o.Duration = time.Second

	c := mustCollect(t, child.Address, o)
	wantSource(t, c, capture.ClockSource, capture.OK, "kernel's clock")
	if p := c.Process; p.PID != cmd.Process.Pid || p.GoVersion != runtime.Version() || p.CPUs == 0 || time.Since(p.Started).Abs() > 10*time.Minute {
		t.Fatalf("process %+v, want pid %d", p, cmd.Process.Pid)
	}
	if readings, err := c.Of(capture.Counters)[0].Readings(); err != nil || readings[len(readings)-1].CPUSeconds <= readings[0].CPUSeconds {
		t.Errorf("readings %+v, %v", readings, err)
	}

	// The hardest proxy to tell apart: it runs the same binary as the target.
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: child.Address}))
	defer proxy.Close()
	c = mustCollect(t, proxy.URL, o)
	wantSource(t, c, capture.ClockSource, capture.Missing, "proxy")
	if c.Process.PID != 0 {
		t.Errorf("took pid %d for the target", c.Process.PID)
	}
}

func TestInterruptKeepsTheProfileSoFar(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/debug/pprof/profile" {
			time.AfterFunc(300*time.Millisecond, interrupt)
		}
		http.DefaultServeMux.ServeHTTP(w, r)
	}))
	defer server.Close()
	o := options()
	o.Duration = time.Hour
	c := mustCollectUntil(ctx, t, server.URL, o)
	if len(c.Of(capture.CPU)) != 1 || !c.CutShort {
		t.Errorf("%d CPU profiles, notes %q, sources %+v", len(c.Of(capture.CPU)), c.Notes, c.Sources)
	}
	wantSource(t, c, "trace", capture.Missing, "interrupted")
}

func TestTraceStopsWholeAtItsLimit(t *testing.T) {
	m := startMock(t, func(handler string, w http.ResponseWriter, r *http.Request) bool {
		if handler == "trace" {
			// Only the size limit can end this in time.
			r.URL.RawQuery = "seconds=3600"
			go func() {
				for r.Context().Err() == nil {
					runtime.Gosched()
				}
			}()
			http.DefaultServeMux.ServeHTTP(w, r)
		}
		return handler == "trace"
	})
	o := options()
	o.TraceBytes = 100e3
	c := mustCollect(t, m.URL, o)
	wantSource(t, c, "trace", capture.OK, "--trace-limit of 100 kB")
	r, _ := c.Of(capture.Trace)[0].Data()
	const endOfGeneration = 52
	if data, _ := io.ReadAll(r); data[len(data)-1] != endOfGeneration {
		t.Errorf("the trace of %d bytes is cut", len(data))
	}
}

func TestEndlessTraceIsCutOff(t *testing.T) {
	m := startMock(t, func(handler string, w http.ResponseWriter, _ *http.Request) bool {
		if handler == "trace" {
			_, err := io.WriteString(w, "go 1.26 trace\x00\x00\x00")
			for junk := make([]byte, 1<<20); err == nil; {
				_, err = w.Write(junk)
			}
		}
		return handler == "trace"
	})
	o := options()
	o.TraceBytes = 1e6
	wantSource(t, mustCollect(t, m.URL, o), "trace", capture.Partial, "over the limit of 18 MB")
}
