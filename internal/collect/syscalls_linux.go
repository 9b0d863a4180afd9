package collect

import (
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/syscalls"
)

// A syscallSource counts system calls by name.
type syscallSource struct {
	counter    *syscalls.Counter // nil once stopped
	start, end time.Time
	counts     map[string]uint64
	err        error
}

func openSyscalls(pid int, o Options) (*syscallSource, error) {
	counter, err := syscalls.Start(pid)
	if err != nil {
		return nil, err
	}
	o.Warn("--syscalls slows every system call on this machine a little while it counts")
	return &syscallSource{counter: counter, start: time.Now()}, nil
}

func (s *syscallSource) stop() {
	if s.counter != nil {
		s.counts, s.err = s.counter.Counts()
		_ = s.counter.Close()
		s.counter, s.end = nil, time.Now()
	}
}

func (s *syscallSource) fill(c *capture.Capture) error {
	if s.err != nil {
		c.Sources = append(c.Sources, capture.Source{Name: string(capture.Syscalls), Status: capture.Failed, Reason: s.err.Error()})
		return nil
	}
	return c.AddJSON(capture.Part{Kind: capture.Syscalls, Source: "sys_enter tracepoint", Start: s.start, End: s.end}, s.counts)
}
