package collect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
)

// fromProcess looks at a process from outside, and through its endpoint too if one is asked for.
func fromProcess(ctx context.Context, pid int, o Options) (*capture.Capture, error) {
	if o.Pprof == "" {
		return fromOutside(ctx, pid, o)
	}
	if _, err := pprofhttp.ParseEndpoint(o.Pprof, false); err != nil {
		return nil, err
	}
	status := capture.Source{Name: PprofSource, Status: capture.Failed}
	c, err := throughEndpoint(ctx, pid, o)
	if err == nil {
		return c, nil
	}
	if status.Reason = err.Error(); o.Pprof == AutoPprof {
		status.Status = capture.Missing
	}
	if c, err = fromOutside(ctx, pid, o); err == nil {
		c.Sources = append(c.Sources, status)
	}
	return c, err
}

func throughEndpoint(ctx context.Context, pid int, o Options) (c *capture.Capture, err error) {
	target := o.Pprof
	if target == AutoPprof {
		o.Phase("looking for pprof")
		if target, err = findEndpoint(ctx, pid, &o); err != nil {
			return nil, err
		}
	}
	return fromURL(ctx, target, pid, o)
}

func fromOutside(ctx context.Context, pid int, o Options) (*capture.Capture, error) {
	o.Phase("attaching")
	x, err := attach(pid, o, true)
	if err != nil {
		return nil, err
	}
	defer x.close()
	c := capture.New()
	c.Live, c.Start, c.Seconds, c.Process, c.Launch = true, time.Now(), o.Duration.Seconds(), x.clock.process, x.clock.launch
	window := o.Duration
	if o.onlySnapshots() {
		window = 0
	}
	o.Phase("sampling")
	children := watchChildren(pid)
	ending := x.watch(ctx, window)
	c.Notes = append(c.Notes, children()...)
	if errors.Is(ending, context.Canceled) && !interrupted(ctx) {
		ending = nil
	}
	c.End = time.Now()
	c.Sources = []capture.Source{{Name: capture.ClockSource, Status: capture.OK, Reason: "from " + x.clock.source()}}
	if err := errors.Join(x.fill(c), c.AddReadings(x.clock.source(), x.readings)); err != nil {
		return nil, err
	}
	switch c.CutShort = ending != nil; {
	case errors.Is(ending, errExited):
		c.Notes = append(c.Notes, exitedNote)
	case errors.Is(ending, errReplaced):
		c.Notes = append(c.Notes, replacedNote)
	case ending != nil:
		c.Notes = append(c.Notes, interruptedNote)
	}
	return c, nil
}

const (
	exitedNote   = "The process exited during the capture; this is what it did before."
	replacedNote = "The process began to run another program during the capture; this is what it did before."
)

// localClock finds the process behind the server, or checks that it is the one that was named.
func (v *visit) localClock() (clock, error) {
	peer, ok := v.client.Peer()
	if v.pid == 0 && (!ok || !isOwnAddress(peer.Addr())) {
		return nil, errors.New("the server is on another machine")
	}
	p := v.firstProfile(everySnapshot...)
	if p == nil {
		return nil, errors.New("no profile arrived to identify the process by")
	}
	pid, dir := v.pid, fmt.Sprint("/proc/", v.pid)
	if pid == 0 {
		var err error
		if pid, err = findServer("/proc", peer, p.Mapping); err != nil {
			return nil, err
		}
	} else if _, err := os.Readlink(dir + "/exe"); errors.Is(err, os.ErrPermission) {
		v.capture.Notes = append(v.capture.Notes, fmt.Sprintf("Process %d is another user's, so the URL is taken on trust to be its own.", pid))
	} else if len(p.Mapping) == 0 || p.Mapping[0].File == "" || !hasMappings(dir, p.Mapping) {
		return nil, fmt.Errorf("its profiles are not those of process %d", pid)
	}
	c, err := openKernelClock(pid)
	if err != nil {
		return nil, err
	}
	v.pid, v.capture.Process, v.capture.Launch = pid, c.process, c.launch
	return c, nil
}

// watchFromOutside starts the sources that need no endpoint. Stop ends them and stores what they saw.
func (v *visit) watchFromOutside(ctx context.Context, window time.Duration) (stop func()) {
	x, err := attach(v.pid, v.Options, false)
	if err != nil {
		return func() {} // it has exited, which the requests will report
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = x.watch(ctx, window)
	}()
	return func() {
		cancel()
		<-done
		defer x.close()
		v.mu.Lock()
		defer v.mu.Unlock()
		before := len(v.capture.Sources)
		if err := x.fill(v.capture); err != nil {
			v.capture.Notes = append(v.capture.Notes, "What was seen from outside could not be stored: "+err.Error())
		}
		// The endpoint alone makes a whole diagnosis, so what is refused beside it is not lost evidence.
		for i, s := range v.capture.Sources[before:] {
			if s.Status == capture.Failed {
				v.capture.Sources[before+i].Status = capture.Missing
			}
		}
	}
}
