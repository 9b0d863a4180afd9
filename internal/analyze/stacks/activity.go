package stacks

import (
	"slices"
	"strings"
)

// An Activity is what a CPU sample was spent on.
type Activity uint8

// The activities. Each sample has exactly one.
const (
	Working    Activity = iota // the user's code, and the libraries that it calls
	Switching                  // the scheduler, moving from one goroutine to the next
	Waking                     // the scheduler, waking threads, looking for work and parking them
	Timers                     // the scheduler, keeping and firing timers
	Collecting                 // the GC's own goroutines
	Allocating                 // allocation, and the GC work that an allocator is made to do
	Syscalls
	Maps
	Locks
	Channels
	GrowingStacks
	Profiling // serving the profiles themselves
	activities
)

// Activities is the number of activities.
const Activities = int(activities)

func (a Activity) String() string {
	return [...]string{
		"your code", "goroutine switches", "waking and parking threads", "timers", "the GC", "allocation",
		"system calls", "maps", "locks", "channels", "stack growth", "profiling",
	}[a]
}

// IsScheduling reports whether a is the scheduler's work.
func (a Activity) IsScheduling() bool { return a == Switching || a == Waking || a == Timers }

// IsGarbage reports whether a is making garbage or collecting it.
func (a Activity) IsGarbage() bool { return a == Allocating || a == Collecting }

// markers lists, by prefix, the functions whose presence decides an activity. Helpers that
// serve several, such as futex, lock2 and memmove, are not listed: they count for their caller.
var markers = [Activities][]string{
	Switching: {
		"runtime.schedule", "runtime.park_m", "runtime.mcall", "runtime.goexit0", "runtime.goexit1", "runtime.gosched",
		"runtime.gopreempt_m", "runtime.newproc", "runtime.execute", "gogo", "runtime.gogo", "runtime.runqget",
		"runtime.Gosched", "runtime.preemptPark",
	},
	Waking: {
		"runtime.findRunnable", "runtime.findrunnable", "runtime.wakep", "runtime.startm", "runtime.stopm", "runtime.handoffp",
		"runtime.resetspinning", "runtime.netpoll", "runtime.sysmon", "runtime.wakeNetPoller", "runtime.mstart",
	},
	Timers: {"runtime.(*timers).", "runtime.(*timer).", "runtime.checkTimers", "runtime.runtimer", "runtime.addtimer", "runtime.modtimer", "time.goFunc"},
	Collecting: {
		"runtime.gcBgMarkWorker", "runtime.bgsweep", "runtime.bgscavenge", "runtime.GC", "runtime._GC", "runtime.gcDrain",
		"gcWriteBarrier", "runtime.gcWriteBarrier", "runtime.wbBufFlush", "runtime.bulkBarrier", "runtime.wbMove", "runtime.wbZero",
	},
	Allocating: {
		"runtime.mallocgc", "runtime.newobject", "runtime.newarray", "runtime.growslice", "runtime.makeslice",
		"runtime.gcAssistAlloc", "runtime.gcStart", "runtime.(*mheap).", "runtime.(*mcache).",
	},
	Syscalls: {
		"syscall.", "golang.org/x/sys/unix.", "golang.org/x/sys/windows.", "runtime.entersyscall", "runtime.reentersyscall",
		"runtime.exitsyscall", "internal/syscall/", "runtime.netpollopen", "runtime.netpollclose",
	},
	Maps: {
		"runtime.map", "runtime.makemap", "internal/runtime/maps.", "runtime.evacuate", "runtime.hashGrow", "runtime.growWork",
		"aeshashbody", "runtime.aeshash", "runtime.memhash", "runtime.strhash", "runtime.typehash", "runtime.nilinterhash",
		"runtime.interhash", "type:.hash.", "type..hash.", "sync.(*Map).", "internal/sync.(*HashTrieMap",
	},
	Locks: {
		"sync.(*Mutex).", "sync.(*RWMutex).", "internal/sync.(*Mutex).", "sync.(*Cond).", "internal/poll.(*fdMutex).",
	},
	Channels: {"runtime.chansend", "runtime.chanrecv", "runtime.select", "runtime.closechan"},
	// Its other job, which is to preempt, counts as Switching.
	GrowingStacks: {"runtime.newstack"},
}

// profilers are the functions under which the target produces what gowhy asks for.
var profilers = []string{
	"runtime/pprof.", "net/http/pprof.", "runtime/trace.Start.func", "runtime/trace.(*traceMultiplexer)",
	"runtime.traceAdvance", "runtime.(*traceAdvancerState)", "runtime.sigprof", "github.com/gowhy/gowhy/agent.",
}

// IsProfiler reports whether the stack belongs to the making of a profile or trace.
func (s Stack) IsProfiler() bool {
	for _, f := range s {
		// Labelling is part of the user's own work.
		if f.Is(profilers...) && f.Function != "runtime/pprof.Do" && !strings.Contains(f.Function, "Label") {
			return true
		}
	}
	return false
}

// InSyscall reports whether the kernel's own frames show a system call, rather than a fault or an interrupt.
func (s Stack) InSyscall() bool {
	return slices.ContainsFunc(s, func(f *Frame) bool {
		return f.Kernel && (f.Function == "" || f.Is("entry_SYSCALL", "do_syscall_", "el0_svc", "invoke_syscall"))
	})
}

// A Classifier finds the activity of stacks, and remembers what it has learnt about each function.
type Classifier struct {
	Code *Code

	known map[*Frame]frameClass
}

type frameClass struct {
	activity Activity
	user     bool
}

// Activity returns what s was doing: the innermost marker below the user's code decides.
func (c *Classifier) Activity(s Stack) Activity {
	found := Working
	for _, f := range s {
		class := c.classify(f)
		switch {
		case class.activity == Profiling:
			return Profiling
		case class.user:
			return found
		case found == Working:
			found = class.activity
		case class.activity == Collecting, class.activity == Allocating && found != Timers:
			// The GC wakes threads and takes locks too, and an allocator may be made to mark.
			found = class.activity
		case class.activity == GrowingStacks && found == Allocating:
			found = GrowingStacks
		}
	}
	return found
}

func (c *Classifier) classify(f *Frame) frameClass {
	class, ok := c.known[f]
	if ok {
		return class
	}
	longest := 0
	for activity, prefixes := range markers {
		for _, p := range prefixes {
			if len(p) > longest && strings.HasPrefix(f.Function, p) {
				longest, class.activity = len(p), Activity(activity)
			}
		}
	}
	if (Stack{f}).IsProfiler() {
		class.activity = Profiling
	}
	class.user = c.Code.IsUser(f)
	if c.known == nil {
		c.known = map[*Frame]frameClass{}
	}
	c.known[f] = class
	return class
}
