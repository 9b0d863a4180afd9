// Package syscalls counts the system calls of one process, by name, with a BPF program on a raw tracepoint.
//
// The process is never stopped, as it is under strace. But while a Counter is attached, every system call
// on the machine takes the kernel's tracing path, and so runs a little slower.
package syscalls

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"time"
)

//go:generate go run mknames.go

// numbers is how many system call numbers are told apart: twice as many as Linux has. The rest share one count.
const numbers = 1024

// A Report is what a Counter has seen.
type Report struct {
	PID     int
	Process string // its name when counting began
	Window  time.Duration
	Exited  bool // and so ended the window
	Total   uint64
	Calls   []Call // the most frequent first
}

// A Call is one system call with its count.
type Call struct {
	Name  string
	Count uint64
}

// PerSecond returns the rate of a count over the window.
func (r *Report) PerSecond(count uint64) float64 {
	if r.Window <= 0 {
		return 0
	}
	return float64(count) / r.Window.Seconds()
}

func ranked(counts map[string]uint64) (calls []Call, total uint64) {
	for name, count := range counts {
		calls, total = append(calls, Call{name, count}), total+count
	}
	slices.SortFunc(calls, func(a, b Call) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return calls, total
}

func nameOf(number int) string {
	if number >= numbers {
		return "invalid"
	}
	if known := names[runtime.GOARCH]; number < len(known) && known[number] != "" {
		return known[number]
	}
	return "syscall_" + strconv.Itoa(number)
}
