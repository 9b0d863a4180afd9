package tracestats

import (
	"fmt"
	"math"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/units"
)

// Workers is how many goroutines of a group it takes to keep every P busy, if they had the Ps to themselves:
// Procs × (Active + External) ÷ Active. Waits for the scheduler, channels and locks are left out.
// They grow with the number of workers, so with them the answer would depend on the count that was traced.
type Workers struct {
	Suggested int64         `json:"suggested"`
	Procs     int           `json:"procs"`
	Active    time.Duration `json:"active_ns"`   // running or in a system call
	External  time.Duration `json:"external_ns"` // blocked on the network or asleep
	Working   string        `json:"working"`
	Caveat    string        `json:"caveat,omitempty"`
}

const (
	// minActive is too little work to judge by: a tenth of the scheduler's time slice.
	minActive = time.Millisecond
	// mostlyExternal is the ratio of waiting to work beyond which the waiting is probably idleness.
	mostlyExternal = 100
)

func isExternal(w stacks.Wait) bool { return w == stacks.Network || w == stacks.Sleep }

func suggestWorkers(g *Group, procs int, external time.Duration) *Workers {
	active := g.Execution + g.Syscall + g.SyscallBlocked
	if g.Runtime || !g.id.IsFunction() || procs == 0 || active < minActive {
		return nil
	}
	w := &Workers{Procs: procs, Active: active, External: external}
	w.Suggested = int64(math.Ceil(float64(procs) * (1 + float64(external)/float64(active))))
	w.Working = fmt.Sprintf("%s × (%s running or in system calls + %s on the network or asleep) ÷ %[2]s",
		units.Plural(procs, "P"), units.Duration(active), units.Duration(external))
	switch locked := g.Blocked["sync"]; {
	case external > mostlyExternal*active:
		w.Caveat = "They nearly always wait. If that is for requests or a timer, more of them gain nothing."
	case g.SyscallBlocked > active/2:
		w.Caveat = "System calls count as CPU time here. These mostly block, so more workers may help."
	case locked > active+external:
		w.Caveat = "They wait on locks or WaitGroups for longer than they work, so the Ps may not be the limit."
	case g.SchedWait > active+external && external > active:
		w.Caveat = "The Ps are overloaded, which stretches the waits too: the count is an upper bound."
	}
	return w
}
