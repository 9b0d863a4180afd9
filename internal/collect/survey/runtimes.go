package survey

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/symbols"
	"github.com/gowhy/gowhy/pidinfo"
)

// ErrMemoryOff is why a Go program has no figures under Options.NoMemory.
var ErrMemoryOff = errors.New("reading memory is turned off by --no-memory")

var errNotYet = errors.New("its runtime has not been read yet")

// Go is what is known of one run of a Go program. After an exec, the process has a new one.
type Go struct {
	Version string // as runtime.Version gives it
	Err     error  // why the runtime is not read; then all of Stats is unknown

	// Stats is the latest reading, and Before the one of Elapsed earlier. Elapsed is zero until there are two.
	Stats, Before goruntime.Stats
	Elapsed       time.Duration

	CPULimit float64 // of its cgroup, in CPUs; zero if there is none, or it is unknown

	meter   *goruntime.Meter
	readAt  time.Time
	limitIn uint64 // the sample that read CPULimit
	carried bool   // Stats.Goroutines is that of the reading before
}

// Rate returns how much a counter rose in a second between the last two readings, if that is known.
func (g *Go) Rate(counter func(*goruntime.Stats) goruntime.Value[uint64]) (float64, bool) {
	before, now := counter(&g.Before), counter(&g.Stats)
	if g.Elapsed <= 0 || !before.Known || !now.Known || now.V < before.V {
		return 0, false
	}
	return float64(now.V-before.V) / g.Elapsed.Seconds(), true
}

// A probe is the state of finding out what a process runs.
type probe struct {
	stale, pending bool
	program        fileID // at the last answer
}

// A finding is a question to the prober, and then its answer.
type finding struct {
	process *Process // not touched by the prober
	pid     int
	program fileID // if it still is this one, nothing else is filled in

	same, hidden, retry bool
	found               *Go
}

const (
	// maxPending bounds the queue. The processes beyond it wait for a later sample.
	maxPending = 4096
	// limitEvery is how many samples apart a cgroup's limit is read, which takes several files and rarely changes.
	limitEvery = 60
	// restFactor keeps the prober to a fifth of a CPU while Go programs start in a stream.
	restFactor = 4
	// probeBurst is the work that it may do at once, as when it meets a whole machine at the start.
	probeBurst = time.Second
)

// runtimes finds and reads Go runtimes. Finding one takes milliseconds, and an executable may lie on a file system
// that hangs, so that is done on a goroutine of its own, the prober.
type runtimes struct {
	noMemory       bool
	asked, answers chan finding
	done           chan struct{}
	pending        int
	programs       programs // the prober's
}

func startRuntimes(noMemory bool) *runtimes {
	r := &runtimes{
		noMemory: noMemory, programs: programs{},
		asked: make(chan finding, maxPending), answers: make(chan finding, maxPending), done: make(chan struct{}),
	}
	go r.serve()
	return r
}

func (r *runtimes) stop() { close(r.done) }

func (r *runtimes) serve() {
	var paidUp time.Time // when the work so far will have been rested for
	for {
		select {
		case <-r.done:
			return
		case f := <-r.asked:
			began := time.Now()
			r.examine(&f)
			r.answers <- f
			if earliest := began.Add(-probeBurst * (restFactor + 1)); paidUp.Before(earliest) {
				paidUp = earliest
			}
			paidUp = paidUp.Add(time.Since(began) * (restFactor + 1))
			time.Sleep(time.Until(paidUp))
		}
	}
}

func (r *runtimes) examine(f *finding) {
	// Whoever runs a program decides what is in its file, and must not be able to end a monitor with it.
	defer func() {
		if cause := recover(); cause != nil && f.found != nil {
			f.found.Err = fmt.Errorf("its executable cannot be read: %v", cause)
		}
	}()
	program, version, err := r.programs.of(f.pid)
	if err != nil {
		f.program, f.hidden = fileID{}, errors.Is(err, fs.ErrPermission)
		return
	}
	if f.same, f.program = program == f.program, program; f.same || version == "" {
		return
	}
	f.found = &Go{Version: version, Err: ErrMemoryOff}
	if r.noMemory {
		return
	}
	image, err := symbols.OpenProcess(f.pid)
	if err == nil {
		defer image.Close()
		f.found.meter, err = goruntime.Watch(f.pid, image)
	}
	f.found.Err = err
	f.retry = errors.Is(err, goruntime.ErrNotReady) || errors.Is(err, goruntime.ErrGone)
}

func (r *runtimes) update(s *Sample, n uint64) {
	for range len(r.answers) {
		f := <-r.answers
		p := f.process
		r.pending--
		if p.probe.pending = false; f.same {
			continue
		}
		if p.Go, p.Hidden, p.probe.program = f.found, f.hidden, f.program; f.retry {
			p.forget()
		}
	}
	for _, p := range s.Processes {
		if p.Kernel || p.State == 'Z' && p.NumThreads <= 1 {
			p.Go = nil
			continue
		}
		if g := p.Go; g != nil && g.meter != nil {
			p.readRuntime(s.Time, n)
		}
		// Most new processes are gone by the next sample, and are not worth the work.
		if p.probe.stale && !p.probe.pending && (n == 1 || p.seenIn < n) && r.pending < maxPending {
			p.probe.stale, p.probe.pending = false, true
			r.pending++
			r.asked <- finding{process: p, pid: p.ID, program: p.probe.program}
		}
	}
}

// forget has the process examined anew, even if it runs the same file.
func (p *Process) forget() {
	p.probe.stale, p.probe.program = true, fileID{}
	p.Go = &Go{Version: p.Go.Version, Err: errNotYet}
}

func (p *Process) readRuntime(now time.Time, n uint64) {
	g := p.Go
	first := g.readAt.IsZero()
	if !first {
		g.Before, g.Elapsed = g.Stats, now.Sub(g.readAt)
	}
	if g.readAt = now; first || n-g.limitIn >= limitEvery {
		limits, _ := pidinfo.ReadCgroup("", p.ID)
		g.CPULimit, g.limitIn = limits.CPULimit, n
	}
	if !first && p.Recent.CPU == 0 && g.Err == nil && !g.carried {
		return // a process that has not run has not changed
	}
	g.Stats, g.Err = g.meter.Stats()
	g.carried = !g.carried && g.Err == nil && !g.Stats.Goroutines.Known && g.Before.Goroutines.Known
	switch {
	case errors.Is(g.Err, goruntime.ErrGone):
		p.forget()
	case errors.Is(g.Err, goruntime.ErrPermission):
		g.meter = nil // each refusal can be a line in the audit log
	case g.carried:
		g.Stats.Goroutines = g.Before.Goroutines // the count fails when it races with the runtime
	}
}
