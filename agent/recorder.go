package agent

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"runtime/trace"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// usualWindow holds the whole of a request that has run into a common time-out.
	usualWindow = 10 * time.Second
	// windowBytes is a hint to the runtime, which keeps whole generations of about a second.
	windowBytes = 10e6
	// snapshotGap keeps a storm of slow requests from spending the program's time on snapshots of itself.
	snapshotGap = 10 * time.Second
	// The oldest snapshots make way beyond these. The newest always stays.
	keptSnapshots, keptBytes = 8, 32e6
	maxReasonBytes           = 200
)

var (
	errTooSoon     = errors.New("agent: no snapshot was taken, since the last one came just before")
	errSwitchedOff = errors.New("agent: the flight recorder is switched off by FlightRecorder(0)")
)

// Snapshot saves the flight recorder's execution trace of the last seconds, with the reason
// for it. "gowhy diagnose" tells of what was saved, and reads it with --snapshot.
//
// Recording has a cost, so it begins only with the option [FlightRecorder] or else with the first
// call of Snapshot, whose trace then shows just that moment. The runtime allows one flight
// recorder: if the program runs its own, that one is left alone and Snapshot fails.
//
// Any goroutine may call it, at any rate. One call in 10 seconds takes a snapshot, which takes
// some milliseconds, and the others return an error at once. The last 8 snapshots stay in
// memory, or as many as fit in 32 MB.
func Snapshot(reason string) error { return flight.snapshot(reason) }

// flight is one for the process, as the runtime's recorder is.
var flight recorder

type recorder struct {
	// control is held while the runtime's recorder is used, and comes before mu.
	control sync.Mutex
	running *trace.FlightRecorder
	window  time.Duration

	mu      sync.Mutex
	off     bool      // by the program's wish
	state   string    // for the list; empty before any start
	next    time.Time // of the next snapshot, at the earliest
	taken   int
	skipped int
	kept    []snapshot
}

type snapshot struct {
	ID     int       `json:"id"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Bytes  int       `json:"bytes"`

	batches [][]byte // in pieces, since one buffer that grows would take twice the memory
}

func (s *snapshot) Write(b []byte) (int, error) {
	s.batches, s.Bytes = append(s.batches, bytes.Clone(b)), s.Bytes+len(b)
	return len(b), nil
}

func (r *recorder) configure(window time.Duration) {
	r.control.Lock()
	defer r.control.Unlock()
	if r.running != nil && window != r.window {
		r.running.Stop()
		r.running = nil
	}
	r.mu.Lock()
	if r.off = window <= 0; r.off {
		r.state = "off"
	}
	r.mu.Unlock()
	if r.window = window; window > 0 && r.running == nil {
		_ = r.start() // Snapshot and the list tell of a failure
	}
}

func (r *recorder) start() error {
	if r.window == 0 {
		r.window = usualWindow
	}
	fr := trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: r.window, MaxBytes: windowBytes})
	err := fr.Start()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.state = "foreign"
		return fmt.Errorf("agent: the program runs a flight recorder of its own, which is left alone: %w", err)
	}
	r.running, r.state = fr, "on"
	return nil
}

// takeTurn applies the rate limit.
func (r *recorder) takeTurn(now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.off:
		return errSwitchedOff
	case now.Before(r.next):
		r.skipped++
		return errTooSoon
	}
	r.next = now.Add(snapshotGap)
	return nil
}

func (r *recorder) snapshot(reason string) error {
	now := time.Now()
	if err := r.takeTurn(now); err != nil {
		return err
	}
	r.control.Lock()
	defer r.control.Unlock()
	first := r.running == nil
	if first && r.off { // it was switched off a moment ago; only a holder of control writes off
		return errSwitchedOff
	} else if first {
		if err := r.start(); err != nil {
			return err
		}
	}
	var s snapshot
	if _, err := r.running.WriteTo(&s); err != nil {
		return fmt.Errorf("agent: %w", err)
	}
	s.Time, s.Reason = now, strings.Clone(strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
	r.keep(s, first)
	return nil
}

func (r *recorder) keep(s snapshot, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first {
		// It has no past in it, so the next need not wait for long.
		r.next = s.Time.Add(time.Second)
	}
	r.taken++
	s.ID = r.taken
	r.kept = append(r.kept, s)
	size := 0
	for _, k := range r.kept {
		size += k.Bytes
	}
	for len(r.kept) > keptSnapshots || len(r.kept) > 1 && size > keptBytes {
		size -= r.kept[0].Bytes
		r.kept = slices.Delete(r.kept, 0, 1)
	}
}

type snapshotList struct {
	Schema int `json:"schema"`
	// Recorder is "idle" before its first use, then "on", "off", or "foreign" if the program has its own.
	Recorder  string     `json:"recorder"`
	Skipped   int        `json:"skipped"` // calls that came too soon
	Snapshots []snapshot `json:"snapshots"`
}

func (r *recorder) list() snapshotList {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := snapshotList{1, r.state, r.skipped, append([]snapshot{}, r.kept...)}
	if l.Recorder == "" {
		l.Recorder = "idle"
	}
	return l
}

func (r *recorder) serveList(w http.ResponseWriter, _ *http.Request) { serveJSON(w, r.list()) }

func (r *recorder) serveSnapshot(w http.ResponseWriter, req *http.Request) {
	for _, s := range slices.Backward(r.list().Snapshots) {
		if id := req.FormValue("id"); id == "" || id == strconv.Itoa(s.ID) {
			sendAsFile(w, fmt.Sprintf("snapshot-%d.trace", s.ID))
			w.Header().Set("Content-Length", strconv.Itoa(s.Bytes))
			for _, b := range s.batches {
				_, _ = w.Write(b)
			}
			return
		}
	}
	refuse(w, http.StatusGone, "there is no such snapshot; only the newest are kept")
}
