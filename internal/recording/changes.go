package recording

import (
	"math"
	"slices"
	"time"

	"github.com/gowhy/gowhy/pidinfo"
)

const (
	// maxTasks bounds the memory that one sample can make a reader use.
	maxTasks = 1 << 20

	// maxProcessors is the most that Linux can be built for.
	maxProcessors = 8192

	// statTick is the unit of the system's times, and of some of a process's.
	statTick = 10 * time.Millisecond
)

// A sampleHead starts the payload of a sample, and can be read without its base.
type sampleHead struct {
	Stamp
	base   Time     // of the base, which it identifies; 0 in a full sample
	places [2]int64 // how many bytes before this block the base and its first copy are
}

func (h *sampleHead) code(c *coder) {
	count(c, fieldOther, &h.Number)
	count(c, fieldTime, &h.Time)
	count(c, fieldRange, &h.Interval)
	count(c, fieldTime, &h.Ahead)
	if c.flag(h.base != 0) {
		near(c, fieldRange, &h.base, h.Time)
		count(c, fieldRange, &h.places[0])
		count(c, fieldRange, &h.places[1])
	}
}

// A sampleCoder codes a sample as its changes from a base. The base of a full
// sample is the empty one. All rates in a base are zero, so that a task that
// sleeps is one that has not changed.
type sampleCoder struct {
	*coder
	tasks   int    // so far
	threads []Task // in reading, holds the thread lists that are not the base's
}

var (
	processEdits = edits[Process]{fieldSkip, fieldID, func(p *Process) *int32 { return &p.ID }, sameProcess, (*sampleCoder).process}
	threadEdits  = edits[Task]{fieldThreadSkip, fieldThreadID, func(t *Task) *int32 { return &t.ID }, func(a, b *Task) bool { return *a == *b }, (*sampleCoder).thread}

	noSample  Sample
	noProcess Process
	noSystem  pidinfo.System
)

func (c *sampleCoder) sample(s, base *Sample) {
	c.tasks, c.threads = 0, c.threads[:0]
	near(c.coder, fieldTotal, &s.TotalCPU, base.TotalCPU)
	s.Partial = c.flag(s.Partial)
	if !c.flag(s.System != nil) {
		s.System = nil
	} else if c.reading && s.System == nil {
		s.System = new(pidinfo.System)
	}
	if s.System != nil {
		c.system(s.System, base.System)
	}
	if c.reading {
		s.Processes = processEdits.read(c, s.Processes[:0], base.Processes, &noProcess)
	} else {
		processEdits.write(c, s.Processes, base.Processes, &noProcess)
	}
}

// readBase reads a full sample into s and stops all its tasks.
func (c *sampleCoder) readBase(s *Sample, payload []byte) (ok bool) {
	var head sampleHead
	c.coder = unpack(payload)
	head.code(c.coder)
	c.sample(s, &noSample)
	s.Stamp = head.Stamp
	stop := func(t *Task) { t.CPU, t.User, t.System, t.Wait = 0, 0, 0, 0 }
	for i := range s.Processes {
		p := &s.Processes[i]
		stop(&p.Task)
		for j := range p.Threads {
			stop(&p.Threads[j])
		}
	}
	return c.ok() && head.base == 0
}

func sameProcess(a, b *Process) bool {
	return a.Task == b.Task && a.PPID == b.PPID && a.NumThreads == b.NumThreads && a.Started == b.Started &&
		a.TotalCPU == b.TotalCPU && a.ChildrenCPU == b.ChildrenCPU && a.RSS == b.RSS && a.PSS == b.PSS &&
		slices.Equal(a.Args, b.Args) && slices.Equal(a.Threads, b.Threads)
}

// process codes p by what it was in the base, or if it is new, by the process
// before it in the list.
func (c *sampleCoder) process(p, like *Process, isNew bool) {
	c.task(&p.Task, &like.Task, fieldCPU)
	// Most changed processes differ only in their CPU time.
	if c.flag(p.PPID == like.PPID && p.NumThreads == like.NumThreads && p.Started == like.Started &&
		p.ChildrenCPU == like.ChildrenCPU && slices.Equal(p.Args, like.Args)) {
		p.PPID, p.NumThreads, p.Started, p.ChildrenCPU = like.PPID, like.NumThreads, like.Started, like.ChildrenCPU
		if c.reading {
			p.Args = like.Args
		}
	} else {
		near(c.coder, fieldParent, &p.PPID, like.PPID)
		near(c.coder, fieldThreads, &p.NumThreads, like.NumThreads)
		near(c.coder, fieldStarted, &p.Started, like.Started)
		near(c.coder, fieldTotal, &p.ChildrenCPU, like.ChildrenCPU)
		c.args(&p.Args, like.Args)
	}
	near(c.coder, fieldTotal, &p.TotalCPU, like.TotalCPU)
	near(c.coder, fieldMemory, &p.RSS, like.RSS)
	near(c.coder, fieldMemory, &p.PSS, like.PSS)

	before := like.Threads
	if isNew {
		before = nil
	}
	if c.reading {
		start := len(c.threads)
		c.threads = threadEdits.read(c, c.threads, before, &p.Task)
		p.Threads = slices.Clip(c.threads[start:])
	} else {
		threadEdits.write(c, p.Threads, before, &p.Task)
	}
}

func (c *sampleCoder) thread(t, like *Task, _ bool) {
	c.task(t, like, fieldThreadCPU)
	count(c.coder, fieldWait, &t.Wait)
}

func (c *sampleCoder) task(t, like *Task, cpu field) {
	if c.flag(t.Name == like.Name && t.Priority == like.Priority && t.State == like.State && t.Known == like.Known) {
		t.Name, t.Priority, t.State, t.Known = like.Name, like.Priority, like.State, like.Known
	} else {
		c.text(&t.Name, like.Name)
		near(c.coder, fieldFlags, &t.Priority, like.Priority)
		near(c.coder, fieldFlags, &t.State, like.State)
		near(c.coder, fieldFlags, &t.Known, like.Known)
	}
	count(c.coder, cpu, &t.CPU)
	if c.flag(t.User != 0 || t.System != 0) {
		count(c.coder, fieldSystem, &t.System)
		near(c.coder, fieldRounding, &t.User, t.CPU-t.System)
	}
}

func (c *sampleCoder) args(args *[]string, like []string) {
	if c.flag(slices.Equal(*args, like)) {
		if c.reading {
			*args = like
		}
		return
	}
	list(c.coder, args, maxArgBytes+1)
	c.tasks += len(*args) / 4 // as much memory
	for i := range *args {
		guess := ""
		if i < len(like) {
			guess = like[i]
		}
		c.text(&(*args)[i], guess)
	}
}

func (c *sampleCoder) system(sys, like *pidinfo.System) {
	if like == nil {
		like = &noSystem
	}
	near(c.coder, fieldOther, &sys.Known, like.Known)
	sizes := func(s *pidinfo.System) [6]*uint64 {
		return [...]*uint64{&s.MemoryTotal, &s.MemoryFree, &s.MemoryCached, &s.MemoryAvailable, &s.SwapTotal, &s.SwapFree}
	}
	for i, size := range sizes(sys) {
		near(c.coder, fieldMemory, size, *sizes(like)[i])
	}
	for _, figure := range [...]*float64{
		&sys.Load1, &sys.Load5, &sys.Load15, &sys.CPUPressure.Some, &sys.CPUPressure.Full,
		&sys.MemoryPressure.Some, &sys.MemoryPressure.Full, &sys.IOPressure.Some, &sys.IOPressure.Full,
	} {
		hundredths := int64(math.Round(*figure * 100))
		if count(c.coder, fieldMachine, &hundredths); c.reading {
			*figure = float64(hundredths) / 100
		}
	}
	list(c.coder, &sys.Processors, maxProcessors)
	all := pidinfo.Processor{ID: -1}
	for i := range sys.Processors {
		cpu := &sys.Processors[i]
		near(c.coder, fieldOther, &cpu.ID, i)
		for j, d := range states(&cpu.Recent) {
			ticks := int64(*d / statTick)
			if count(c.coder, fieldMachine, &ticks); c.reading {
				*d = time.Duration(ticks) * statTick
			}
			*states(&all.Recent)[j] += *d
		}
	}
	if c.reading {
		sys.All = all
	}
}

func states(t *pidinfo.ProcessorTimes) [8]*time.Duration {
	return [...]*time.Duration{&t.User, &t.Nice, &t.System, &t.Idle, &t.IOWait, &t.IRQ, &t.SoftIRQ, &t.Steal}
}
