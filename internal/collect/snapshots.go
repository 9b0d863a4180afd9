package collect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
	"github.com/gowhy/gowhy/internal/fileformat"
)

const (
	// A heap profile changes only at a GC, and the trend is read from when it changes,
	// so it is looked at more often than the goroutines, whose profile costs more.
	heapPoints      = 8
	goroutinePoints = 4
	// restFactor keeps the target's time spent on snapshots of one kind below about a tenth.
	restFactor = 10
	// contentionWait is how much longer than the others a block or mutex profile may take.
	contentionWait = 2 * time.Second
)

// everySnapshot lists the profiles that are taken at the start and at the end.
var everySnapshot = []capture.Kind{capture.Heap, capture.Goroutine, capture.Block, capture.Mutex}

// snapshots takes several profiles at once, so that a slow target is waited for only once.
// Some servers answer for block or mutex only after sampling for ten seconds, and those are not waited for.
func (v *visit) snapshots(ctx context.Context, kinds ...capture.Kind) {
	var main, contention sync.WaitGroup
	patient, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	began := time.Now()
	for _, kind := range kinds {
		if (kind == capture.Block || kind == capture.Mutex) && len(v.Only) == 0 {
			contention.Go(func() { v.snapshot(patient, kind) })
		} else {
			main.Go(func() { v.snapshot(ctx, kind) })
		}
	}
	main.Wait()
	impatience := time.AfterFunc(contentionWait+restFactor*time.Since(began), func() { giveUp(errHeldBack) })
	defer impatience.Stop()
	contention.Wait()
}

var errHeldBack = errors.New("the server holds it back, as one does that samples on request; gowhy profile --kind, with this name, waits for it")

func (v *visit) snapshot(ctx context.Context, kind capture.Kind) {
	v.mu.Lock()
	o := *v.outcome(kind)
	v.mu.Unlock()
	if cause := pprofhttp.CauseOf(o.err); o.final || cause == pprofhttp.TimedOut || cause == pprofhttp.NotFound {
		return // asking again would add load or a wait, and no data
	}
	r := pprofhttp.Request{Handler: string(kind)}
	if kind == capture.Heap && v.ForceGC {
		r.Params = url.Values{"gc": {"1"}}
	}
	err := v.fetchProfile(ctx, kind, r)
	if err != nil && errors.Is(context.Cause(ctx), errHeldBack) {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.outcome(kind).final, v.outcome(kind).err = true, errHeldBack
	} else if err != nil {
		v.fail(kind, err)
	}
}

func (v *visit) fetchProfile(ctx context.Context, kind capture.Kind, r pprofhttp.Request) error {
	began := time.Now()
	data, err := v.getProfile(ctx, kind, r)
	if err == nil {
		v.keep(kind, r, began, data)
	}
	return err
}

// getProfile returns the answer only if it is a whole profile of the expected kind.
func (v *visit) getProfile(ctx context.Context, kind capture.Kind, r pprofhttp.Request) (capture.Data, error) {
	var body bytes.Buffer
	r.Limit = capture.MaxProfileBytes
	if err := v.client.Get(ctx, r, &body); err != nil {
		return nil, err
	}
	if fileformat.IsHTML(body.Bytes()) {
		return nil, errWebPage
	}
	p, err := fileformat.DecodeProfile(bytes.NewReader(body.Bytes()))
	if err != nil {
		return nil, fmt.Errorf("the answer cannot be used: %w", err)
	}
	// Block and mutex profiles have one shape, so either is accepted for the other.
	got := fileformat.ProfileKind(p, r.Handler)
	if contention := (got == capture.Block || got == capture.Mutex) && (kind == capture.Block || kind == capture.Mutex); got != kind && !contention {
		return nil, fmt.Errorf("the answer is a %s profile, not a %s profile", got, kind)
	}
	return capture.Bytes(body.Bytes()), nil
}

var errWebPage = errors.New("the server sent an HTML page, not a profile; is this the pprof port and path, and is a login needed?")

// snapshotDuring spreads heap and goroutine profiles over a window. The function
// that it returns ends the series, and waits for a snapshot that is under way.
func (v *visit) snapshotDuring(ctx context.Context, window time.Duration) (stop func()) {
	var wg sync.WaitGroup
	done := make(chan struct{})
	series := func(kind capture.Kind, points int) {
		step := max(window/time.Duration(points), time.Second/2)
		// The series is shifted by a quarter step, so that its last point falls inside the window.
		for rest := step * 3 / 4; ; {
			select {
			case <-done:
				return
			case <-time.After(rest):
			}
			began := time.Now()
			v.snapshot(ctx, kind)
			took := time.Since(began)
			rest = max(step-took, restFactor*took)
		}
	}
	for kind, points := range map[capture.Kind]int{capture.Heap: heapPoints, capture.Goroutine: goroutinePoints} {
		if v.wants(kind) {
			wg.Go(func() { series(kind, points) })
		}
	}
	return func() {
		close(done)
		wg.Wait()
	}
}

func (v *visit) dump(ctx context.Context) {
	var body bytes.Buffer
	began := time.Now()
	r := pprofhttp.Request{Handler: "goroutine", Params: url.Values{"debug": {"2"}}, Limit: capture.MaxProfileBytes}
	err := v.client.Get(ctx, r, &body)
	if err == nil && !fileformat.IsDump(body.Bytes()) {
		err = errors.New("the answer is not a goroutine dump")
	}
	if err != nil {
		v.fail(capture.Dump, err)
		return
	}
	v.keep(capture.Dump, r, began, capture.Bytes(body.Bytes()))
}
