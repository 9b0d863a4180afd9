package collect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/symbols"
)

const (
	// tick is how often the kernel's counters are read, on average. An exit or an exec loses the last one's samples.
	tick = 100 * time.Millisecond
	// keptReadings is how many of those readings a capture of any length stores, besides its last.
	keptReadings = 20
)

// An outside is the sources that need nothing from the process: each works or fails by itself.
type outside struct {
	clock    *kernelClock
	readings []capture.Reading
	// auxv holds addresses that the kernel chooses anew at each exec.
	auxv  []byte
	image *symbols.Process // nil if it cannot be read

	perf    *perfSource
	memory  *memorySource
	calls   *syscallSource
	refused []capture.Source
	// wantsCode says that the capture is to describe the program's machine code.
	wantsCode bool
}

var errReplaced = errors.New("the process runs another program now")

// attach opens the sources. Alone says that there is no endpoint to give a heap profile.
func attach(pid int, o Options, alone bool) (*outside, error) {
	x := new(outside)
	// This comes first, because it waits for a process that has just been started to have its program mapped.
	image, imageErr := symbols.OpenProcess(pid)
	x.image = image
	x.auxv, _ = auxvOf(pid)
	var err error
	if x.clock, err = openKernelClock(pid); err != nil {
		x.close()
		return nil, err
	}
	if o.Syscalls {
		if x.calls, err = openSyscalls(pid, o); err != nil {
			x.refuse(err, capture.Syscalls)
		}
	}
	if errors.Is(imageErr, os.ErrPermission) {
		x.refuse(errors.New("the process is another user's, or has privileges that gowhy lacks; "+needs("CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_PERFMON")), capture.Perf, capture.Runtime)
		return x, nil
	} else if imageErr != nil {
		x.refuse(fmt.Errorf("its program cannot be read: %w", imageErr), capture.Perf, capture.Runtime)
		return x, nil
	}
	x.wantsCode = o.wants(capture.Code)
	if o.wants(capture.CPU, capture.Perf) {
		if x.perf, err = openPerf(pid, x.image); err != nil {
			x.refuse(err, capture.Perf)
		}
	}
	if _, err := x.image.Go(); errors.Is(err, symbols.ErrNotGo) {
		x.clock.process.Foreign = "it is not a Go program"
	} else if o.NoMemory {
		x.refused = append(x.refused, capture.Source{Name: string(capture.Runtime), Status: capture.Missing, Reason: "reading memory is turned off by --no-memory"})
	} else if o.wants(capture.Runtime, capture.Goroutine, capture.Heap) {
		x.memory = &memorySource{image: x.image, seen: addressWeights{}, goroutines: o.wants(capture.Goroutine), heap: alone && o.wants(capture.Heap)}
	}
	return x, nil
}

func auxvOf(pid int) ([]byte, error) { return os.ReadFile(fmt.Sprintf("/proc/%d/auxv", pid)) }

func (x *outside) refuse(why error, kinds ...capture.Kind) {
	for _, kind := range kinds {
		x.refused = append(x.refused, capture.Source{Name: string(kind), Status: capture.Failed, Reason: why.Error()})
	}
}

// watch runs the sources for the window. It returns what ended that early, if anything did.
func (x *outside) watch(parent context.Context, window time.Duration) (ending error) {
	ctx, cancel := context.WithTimeout(parent, window)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	if x.memory != nil {
		wg.Go(func() { x.memory.watch(ctx, window) })
	}
	var last capture.Reading
	for over := false; ; over = !rest(ctx, tick) {
		r, err := x.clock.counters()
		if now, _ := auxvOf(x.clock.pid); err == nil && len(now) > 0 && len(x.auxv) > 0 && !bytes.Equal(now, x.auxv) {
			r, err = capture.Reading{}, errReplaced
		}
		// Samples count only up to a reading, so that they can be held against the clock.
		if !r.Time.IsZero() {
			if last = r; x.perf != nil {
				x.perf.step(r)
			}
		}
		n := len(x.readings)
		if over = over || err != nil; !last.Time.IsZero() && (n == 0 || over || last.Time.Sub(x.readings[n-1].Time) >= window/keptReadings) {
			if err != nil && n > 0 {
				last.Threads, last.RSSBytes = x.readings[n-1].Threads, x.readings[n-1].RSSBytes // a zombie has neither
			}
			last.Throttling = x.clock.throttling()
			x.readings = append(x.readings, last)
		}
		if over {
			x.stop()
			if err == nil {
				err = parent.Err()
			}
			return err
		}
	}
}

// rest waits for about d, and reports whether ctx lasted. The time varies so as not to keep step with the target's timers.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d/2 + rand.N(d+1)):
		return true
	}
}

// stop takes down whatever costs the target something.
func (x *outside) stop() {
	if x.perf != nil {
		x.perf.sampler.Close()
	}
	if x.calls != nil {
		x.calls.stop()
	}
}

// fill stores what the sources saw, and how each fared.
func (x *outside) fill(c *capture.Capture) (err error) {
	c.Sources = append(c.Sources, x.refused...)
	if x.perf != nil {
		err = x.perf.fill(c)
	}
	if x.memory != nil {
		err = errors.Join(err, x.memory.fill(c))
	}
	if x.calls != nil {
		err = errors.Join(err, x.calls.fill(c))
	}
	if x.wantsCode {
		x.addCode(c)
	}
	return err
}

func (x *outside) close() {
	x.stop()
	if x.clock != nil {
		x.clock.close()
	}
	if x.image != nil {
		_ = x.image.Close()
	}
}

func encode(p *profile.Profile) (capture.Data, error) {
	var b bytes.Buffer
	err := p.Write(&b)
	return capture.Bytes(b.Bytes()), err
}
