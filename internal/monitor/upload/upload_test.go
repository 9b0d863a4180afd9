package upload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/internal/recording/madeup"
)

// machine's samples are large, so that a few hundred overflow the spool's memory.
var machine = madeup.Options{Processes: 40, Threads: 2, Busy: 1, Churn: 0.2}

// A mock keeps runs in memory, and misbehaves on request.
type mock struct {
	sync.Mutex
	runs   map[string][]byte
	status int  // if set, the answer to everything
	silent bool // it stores the next upload, and does not answer
	notes  []string
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
	m.Lock()
	defer m.Unlock()
	switch stored := m.runs[r.URL.Path]; {
	case m.status != 0:
		http.Error(w, "not now", m.status)
	case recording.CheckUpload(body, int64(offset)) != nil:
		http.Error(w, "not whole blocks", http.StatusBadRequest)
	case offset > len(stored):
		http.Error(w, "it has been removed", http.StatusConflict)
	default:
		m.runs[r.URL.Path] = append(stored[:offset], body...)
		if m.silent {
			m.silent = false
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (m *mock) with(f func()) {
	m.Lock()
	defer m.Unlock()
	f()
}

// A rig is an uploader with its server.
type rig struct {
	*mock
	*Uploader
	t       *testing.T
	machine *madeup.Machine
}

func newRig(t *testing.T, spoolBytes int64) *rig {
	r := &rig{t: t, mock: &mock{runs: map[string][]byte{}}, machine: madeup.New(machine)}
	server := httptest.NewServer(r.mock)
	t.Cleanup(server.Close)
	var err error
	r.Uploader, err = Start(Options{Server: server.URL, SpoolBytes: spoolBytes, Patience: time.Minute, Note: func(format string, args ...any) {
		r.with(func() { r.notes = append(r.notes, fmt.Sprintf(format, args...)) })
	}}, r.machine.Header(), "")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) sample(n int) {
	r.t.Helper()
	for range n {
		if err := r.Write(r.machine.Next()); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("never: " + what)
		}
	}
}

func (r *rig) awaitNote(text string) {
	r.t.Helper()
	r.await("a note with "+text, func() (found bool) {
		r.with(func() { found = strings.Contains(strings.Join(r.notes, "\n"), text) })
		return found
	})
}

func (r *rig) drain() {
	r.t.Helper()
	r.await("an empty spool", func() bool { _, size := r.run.spool.pending(); return size == 0 })
}

func (r *rig) stored() []byte { return r.runs[r.run.path+recording.UploadSuffix] }

// after returns the machine as it is after so many samples.
func after(samples int) *madeup.Machine {
	m := madeup.New(machine)
	for range samples {
		m.Next()
	}
	return m
}

func TestAnOutageLosesAndDoublesNothing(t *testing.T) {
	r := newRig(t, 64<<20)
	r.with(func() { r.silent = true })
	r.sample(10)
	r.drain()
	r.with(func() { r.status = http.StatusBadGateway })
	r.sample(400)
	r.awaitNote("status 502: not now")
	if held := cap(r.run.spool.memory); held > 2*spillAt || r.run.spool.end == 0 {
		t.Errorf("the spool holds %d bytes in memory and %d in its file", held, r.run.spool.end)
	}
	r.with(func() { r.status = 0 })
	r.sample(100)
	if err := errors.Join(r.Close(), after(0).Check(r.stored(), 510)); err != nil {
		t.Error(err)
	}
	r.awaitNote("takes uploads now")
}

func TestAFullSpoolLeavesAGap(t *testing.T) {
	for name, limit := range map[string]int64{"in a file": 300 << 10, "without a temporary folder": 64 << 20} {
		t.Run(name, func(t *testing.T) {
			if limit > memoryLimit {
				missing := filepath.Join(t.TempDir(), "missing")
				t.Setenv("TMPDIR", missing)
				t.Setenv("TMP", missing)
			}
			r := newRig(t, limit)
			r.with(func() { r.status = http.StatusServiceUnavailable })
			r.sample(1500)
			r.awaitNote("the spool is full")
			if _, size := r.run.spool.pending(); size > min(limit, memoryLimit) {
				t.Errorf("the spool holds %d bytes", size)
			}
			r.with(func() { r.status = 0 })
			r.drain()
			r.sample(5)
			closed := r.Close()
			run, err := recording.Open(bytes.NewReader(r.stored()), int64(len(r.stored())))
			if err != nil {
				t.Fatal(err)
			}
			want := fmt.Sprintf("%d samples were dropped", 1505-run.Span.Samples)
			if run.Span.Last != 1505 || !run.Span.Broken || closed == nil || !strings.Contains(closed.Error(), want) {
				t.Errorf("the run has %+v, and Close says %v", run.Span, closed)
			}
		})
	}
}

func TestARemovedRunGoesOnUnderANewName(t *testing.T) {
	r := newRig(t, 64<<20)
	r.sample(100)
	r.drain()
	first := r.URL()
	r.with(func() { clear(r.runs); r.status = http.StatusServiceUnavailable })
	r.sample(200)
	r.with(func() { r.status = 0 })
	<-r.run.stopped
	r.sample(10)
	if err := errors.Join(r.Close(), after(100).Check(r.stored(), 210)); err != nil || r.URL() == first {
		t.Errorf("at %s, after %s: %v", r.URL(), first, err)
	}
	r.awaitNote("the run goes on at " + r.URL())
}

func TestWhatTheServerNeverTookIsSaved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	r := newRig(t, 64<<20)
	r.sample(100)
	r.drain()
	r.with(func() { r.status = http.StatusInsufficientStorage })
	r.sample(200)
	r.Patience = time.Millisecond
	closed := r.Close()
	files, _ := filepath.Glob(filepath.Join(dir, "*.topid"))
	if len(files) != 1 || closed == nil || !strings.Contains(closed.Error(), files[0]) {
		t.Fatalf("it left %q, and says %v", files, closed)
	}
	saved, err := os.ReadFile(files[0])
	if err = errors.Join(err, after(100).Check(saved, 200)); err != nil {
		t.Error(err)
	}
}

func TestASampleLargerThanTheSpoolArrives(t *testing.T) {
	r, huge := newRig(t, 1<<10), madeup.Options{Processes: 10_000, Threads: 1}
	r.machine = madeup.New(huge)
	r.sample(1)
	if err := errors.Join(r.Close(), madeup.New(huge).Check(r.stored(), 1)); err != nil || len(r.stored()) < recording.UsualUpload {
		t.Errorf("%d bytes: %v", len(r.stored()), err)
	}
}

func TestAWrongSettingFailsAtTheStart(t *testing.T) {
	answering := func(status int) string {
		server := httptest.NewServer(&mock{status: status})
		t.Cleanup(server.Close)
		return server.URL
	}
	untrusted := httptest.NewTLSServer(new(mock))
	defer untrusted.Close()
	for server, want := range map[string]string{
		answering(401): "TOPID_TOKEN", answering(403): "status 403: not now", answering(200): "takes no uploads",
		answering(307): "status 307", untrusted.URL: "certificate", strings.Replace(answering(500), "http", "https", 1): "TLS",
	} {
		o := Options{Server: server, Patience: time.Minute, Note: t.Errorf}
		if _, err := Start(o, recording.Header{Tag: "t"}, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}

func TestAnswers(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 204 No Content\r\nSet-Cookie: " + strings.Repeat("x", 9000) + "\r\n\r\n": "<nil>",
		"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.0 204\r\n\r\n":                  "<nil>",
		"HTTP/1.1 507 Full\r\ncontent-length: 9\r\n\r\nno room\nx":                         "status 507: no room",
		"HTTP/1.1 502 Bad\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx":                     "status 502: ",
		"HTTP/1.1 204 No Content\r\nDate: x\r\n":                                           "EOF",
		"SSH-2.0-OpenSSH\r\n":                                                              errNotHTTP.Error(),
	} {
		if got := fmt.Sprint(readAnswer(bufio.NewReader(strings.NewReader(answer)))); got != want {
			t.Errorf("%.40q: %s, want %s", answer, got, want)
		}
	}
}

func TestParseServer(t *testing.T) {
	for _, pair := range [][]string{
		{"rig", "http://rig:9998"}, {"rig:80/", "http://rig:80"}, {"[::1]", "http://[::1]:9998"}, {"https://rig/", "https://rig"},
		{"http://bob:pw@rig", ""}, {"ftp://rig", ""}, {"rig?x", ""}, {":9998", ""}, {"rig\r\nX: y", ""},
	} {
		if got, _ := ParseServer(pair[0]); got != pair[1] {
			t.Errorf("%q gives %q, want %q", pair[0], got, pair[1])
		}
	}
}
