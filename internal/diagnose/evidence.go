package diagnose

import (
	"context"
	"fmt"
	"go/version"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/analyze/tracesummary"
	"github.com/gowhy/gowhy/internal/capture"
)

// Evidence is what the rules may know. It is derived from a capture and nothing else.
type Evidence struct {
	Process capture.Process
	Age     time.Duration // of the process when the capture began; 0 if unknown
	Code    *stacks.Code
	Procs   int // GOMAXPROCS; 0 if unknown

	CPU        CPU
	Kernel     Kernel
	Pace       Pace
	Heap       Heap
	Goroutines []Census
	// Calling is the censuses that best show who is in a system call: as many as there are.
	Calling []Census
	Waits   []*WaitSite
	Pools   []*Pool
	// Holders charges the time that others waited for a lock to the line that released it.
	Holders *Tally
	// Creators maps a goroutine's start function to its go statement, where a dump or the runtime's memory shows it.
	Creators map[string]*stacks.Frame
	// Trace is nil without one.
	Trace *tracesummary.Summary
	// Runtime is nil unless the process's memory or its agent was read, and Syscalls unless they were counted.
	Runtime  *Runtime
	Syscalls SyscallCounts

	Sources []capture.Source
	// Warnings are about the evidence as a whole, and Doubtful says that they undermine a clean result.
	Warnings []string
	Doubtful bool
	// lacks says why each missing kind of evidence is.
	lacks map[Need]string
	// looks is every census that was read from memory.
	looks []Census
	// launched remembers what each launcher mostly runs.
	launched map[string]stacks.Frame
}

// Gather derives the evidence from a capture. A part that cannot be read is reported in
// Sources; it fails only if none can. Progress, if not nil, is told the bytes of trace
// analysed, and cancelling ctx ends that analysis early.
func Gather(ctx context.Context, c *capture.Capture, progress func(bytes int64)) (*Evidence, error) {
	in := load(ctx, c, progress)
	if err := in.failure(); err != nil {
		return nil, err
	}
	e := &Evidence{Process: c.Process, Code: in.code, Procs: c.Process.Procs, Trace: in.trace, Syscalls: in.calls, lacks: map[Need]string{}, launched: map[string]stacks.Frame{}}
	if !c.Process.Started.IsZero() && c.Start.After(c.Process.Started) {
		e.Age = c.Start.Sub(c.Process.Started)
	}
	e.Warnings, e.Doubtful = slices.Clone(c.Notes), c.CutShort || ctx.Err() != nil || len(in.builds) > 1
	if len(in.builds) > 1 {
		e.Warnings = append(e.Warnings, fmt.Sprintf("The profiles come from %d different binaries and are averaged, which can hide a fault in any one; diagnose each by itself.", len(in.builds)))
	} else if e.Process.Name == "" {
		e.Process.Name = in.binary
	}
	e.gatherTrace(in)
	e.gatherCPU(in)
	if e.Kernel.Throttled == nil && e.Kernel.Waiting == nil && (len(in.readings) != 1 || in.readings[0].QueueSeconds == nil) {
		e.lacks[CPUSupply] = "the kernel's counters are seen only on the process's own machine, or through the agent"
		if !c.Live && c.Process.PID != 0 { // the past of a known process: a flight recorder's snapshot
			e.lacks[CPUSupply] = in.status[capture.ClockSource].Reason
		}
	} else if e.CPU.clockWindow < minSupplySpan {
		e.lacks[CPUSupply] = "the capture is too short to show rates"
	}
	e.gatherRuntime(in)
	e.gatherPace()
	e.gatherHeap(in)
	e.gatherGoroutines(in)
	e.gatherWaits(in)
	e.gatherPools(in)
	e.Sources = in.sources()
	return e, nil
}

// minTrace is the shortest trace whose rates mean anything: several of the scheduler's time slices.
const minTrace = 30 * time.Millisecond

func (e *Evidence) gatherTrace(in *inputs) {
	switch {
	case e.Trace == nil:
		e.lacks[Scheduling] = in.absence(capture.Trace)
		if in.byPid() {
			e.lacks[Scheduling] = "the runtime's state could not be read, and there is no trace"
		}
	case e.Trace.Duration < minTrace:
		e.lacks[Scheduling] = "the trace is too short to show rates"
	}
	if e.Trace != nil && e.Trace.Procs > 0 {
		e.Procs = e.Trace.Procs
	}
	if e.Process.Procs = e.Procs; e.Procs == 0 {
		e.lacks[ProcCount] = "GOMAXPROCS is unknown: a trace from before Go 1.22 shows it only when the GC runs"
		if e.Trace == nil {
			e.lacks[ProcCount] = "GOMAXPROCS is unknown"
		}
	}
}

// Lacks returns why some of this evidence is missing, or "" if all of it is there.
func (e *Evidence) Lacks(needs Need) string {
	for need := Need(1); need < lastNeed; need <<= 1 {
		if needs&need != 0 && e.lacks[need] != "" {
			return e.lacks[need]
		}
	}
	return ""
}

// Has reports whether all of this evidence is there.
func (e *Evidence) Has(needs Need) bool { return e.Lacks(needs) == "" }

// GoBefore reports whether the program is known to be built by a release older than this one, such as "go1.25".
func (e *Evidence) GoBefore(release string) bool {
	built, _, _ := strings.Cut(e.Process.GoVersion, " ") // experiments follow
	return version.IsValid(built) && version.Compare(version.Lang(built), release) < 0
}

// Parallelism returns how many goroutines can really run at once: the Ps, or the CPUs if those are fewer.
func (e *Evidence) Parallelism() int {
	n := e.Procs
	if n == 0 && e.Trace != nil {
		n = max(e.Trace.ProcsSeen, len(e.Trace.Busy)-1)
	}
	if cpus := e.Process.CPUs; cpus > 0 && (n == 0 || cpus < n) {
		n = cpus
	}
	return max(n, 1)
}
