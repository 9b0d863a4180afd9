package collect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
	"github.com/gowhy/gowhy/internal/fileformat"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// maxCPUPiece splits a long CPU window, since a profile arrives only at its end:
	// a target that dies, or a proxy that loses patience, then costs one piece.
	maxCPUPiece = 15 * time.Second
	// busyRetries and busyPause wait out a short profile by another client, not a continuous one.
	busyRetries = 3
	busyPause   = 500 * time.Millisecond
	// minTraceWindow is the shortest trace that is worth asking for.
	minTraceWindow = 250 * time.Millisecond
	// traceOverrun is room for the buffers that the runtime still holds when it is told to stop.
	traceOverrun = 16e6
)

// A window is a measurement that can be tried again, shorter if the server demands it.
type window struct {
	length   time.Duration
	step     time.Duration // lengths are multiples of this, and at least this
	refusals int
	// shortened is why length was reduced, if it was.
	shortened error
}

// retry reports whether a request that failed with err is worth making again, and adjusts the window.
func (w *window) retry(ctx context.Context, err error) bool {
	switch pprofhttp.CauseOf(err) {
	case pprofhttp.Busy:
		if w.refusals++; w.refusals > busyRetries {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(busyPause):
			return true
		}
	case pprofhttp.TooLong, pprofhttp.Dropped:
		// Before Go 1.23, a WriteTimeout that the handler cannot see just breaks the connection.
		if w.length <= w.step {
			return false
		}
		w.length, w.shortened = max(w.step, (w.length/2).Truncate(w.step)), err
		return true
	}
	return false
}

// explain adds to the last error what was tried about it.
func (w *window) explain(err error) error {
	switch pprofhttp.CauseOf(err) {
	case pprofhttp.Busy:
		return fmt.Errorf("%w; tried %d times", err, w.refusals)
	case pprofhttp.Dropped:
		return fmt.Errorf("%w, even with a window of %s; a WriteTimeout or a proxy may be cutting it off", err, units.Duration(w.length))
	case pprofhttp.TooLong:
		return fmt.Errorf("%w, even at %s; raise that time-out", err, units.Duration(w.length))
	}
	return err
}

// timedRequest asks a handler for a measurement of some length.
func timedRequest(handler string, length time.Duration) pprofhttp.Request {
	seconds := strconv.FormatFloat(length.Seconds(), 'f', -1, 64)
	return pprofhttp.Request{Handler: handler, Params: url.Values{"seconds": {seconds}}, Window: length}
}

// profileCPU fills total with CPU profiles, and reads the process's clock around each.
func (v *visit) profileCPU(ctx context.Context, total time.Duration) {
	w := window{length: min(total, maxCPUPiece), step: time.Second}
	for left := total; left > 0; {
		piece, began := min(w.length, left), time.Now()
		v.readClock(ctx)
		err := v.fetchProfile(ctx, capture.CPU, timedRequest("profile", piece))
		if err == nil {
			left -= piece
			if w.shortened != nil {
				v.remark(capture.CPU, fmt.Sprintf("taken in pieces of %s, because %v", units.Duration(w.length), w.shortened))
			}
			continue
		}
		if w.length = piece; !w.retry(ctx, err) {
			v.fail(capture.CPU, w.explain(err))
			v.waitOut(ctx, left-time.Since(began))
			break
		}
		// Time spent on a failed try counts, but one shorter try is always made.
		left = max(left-time.Since(began).Round(time.Second), time.Second)
	}
	v.readClock(ctx)
}

// waitOut lets the snapshots have their window although the CPU profile has failed.
func (v *visit) waitOut(ctx context.Context, left time.Duration) {
	v.mu.Lock()
	useful := v.answered() && !v.gone
	v.mu.Unlock()
	if useful {
		select {
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
}

// trace takes one trace, which ends at its window or its size limit, whichever comes first.
func (v *visit) trace(ctx context.Context, length time.Duration) {
	w := window{length: length, step: minTraceWindow}
	for {
		err := v.tryTrace(ctx, &w)
		if err == nil {
			return
		}
		v.mu.Lock()
		arrived := v.outcome(capture.Trace).arrived > 0
		v.mu.Unlock()
		if arrived || !w.retry(ctx, err) {
			v.fail(capture.Trace, w.explain(err))
			return
		}
	}
}

func (v *visit) tryTrace(ctx context.Context, w *window) error {
	spool, err := capture.NewSpool()
	if err != nil {
		return err
	}
	v.capture.Own(spool)
	r, began := timedRequest("trace", w.length), time.Now()
	r.Enough, r.Limit = v.TraceBytes, 2*v.TraceBytes+traceOverrun
	err = v.client.Get(ctx, r, spool)

	head := make([]byte, 512)
	n, _ := spool.Reader().ReadAt(head, 0)
	switch valid := fileformat.IsTrace(head[:n]); {
	case !valid && err != nil:
		return err
	case !valid && fileformat.IsHTML(head[:n]):
		return errWebPage
	case !valid:
		return errors.New("the answer is not an execution trace")
	case err != nil && time.Since(began) < time.Second && spool.Size() < r.Enough:
		return err // too early for even one generation to be complete
	}
	// Of a trace that was cut, the complete generations are still good.
	v.keep(capture.Trace, r, began, capture.Section(spool.Reader(), spool.Size()))
	switch {
	case err != nil:
		return errors.New(err.Error()) // without its cause, which would suggest another try
	case spool.Size() >= r.Enough:
		v.remark(capture.Trace, "stopped early, at the --trace-limit of "+units.Bytes(float64(r.Enough)))
	case w.shortened != nil:
		v.remark(capture.Trace, fmt.Sprintf("shortened to %s, because %v", units.Duration(w.length), w.shortened))
	}
	return nil
}
