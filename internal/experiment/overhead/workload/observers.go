package workload

import (
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"time"

	"github.com/felixge/fgprof"

	"github.com/gowhy/gowhy/agent"
)

// An Observer is something that a program switches on to watch itself.
type Observer struct {
	Name, Summary string
	// Start switches it on, until the process ends.
	Start func() error
}

// The observers that other kinds of subject have too.
const (
	CPU    = "cpu"
	Block  = "block"
	Mutex  = "mutex"
	Trace  = "trace"
	Fgprof = "fgprof"
)

// Observers lists what the workloads can run under. One more line here is one more column of the report.
var Observers = []Observer{
	{CPU, "the CPU profiler, at 100 Hz", func() error { return pprof.StartCPUProfile(io.Discard) }},
	{Block, "the block profiler, recording every event", func() error { runtime.SetBlockProfileRate(1); return nil }},
	{Mutex, "the mutex profiler, recording every event", func() error { runtime.SetMutexProfileFraction(1); return nil }},
	{Trace, "the execution tracer", func() error { return trace.Start(io.Discard) }},
	{Fgprof, "fgprof, at 99 Hz", func() error { fgprof.Start(io.Discard, fgprof.FormatPprof); return nil }},
	{"agent", "gowhy's agent, listening and idle", func() error { _, err := agent.Start("localhost:0"); return err }},
	{"recorder", "the agent with its flight recorder on, keeping 10 s", func() error {
		_, err := agent.Start("localhost:0", agent.FlightRecorder(10*time.Second))
		return err
	}},
}
