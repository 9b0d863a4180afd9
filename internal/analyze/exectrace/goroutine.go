package exectrace

import (
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

const (
	// burstCalls is more system calls than one request and its reply take, failed reads included.
	burstCalls = 6
	// rememberedBlocks bounds the work per event. A goroutine that blocks at more
	// stacks than this is counted again at those beyond.
	rememberedBlocks = 32
)

// A goroutine is the running account of one that is alive.
type goroutine struct {
	state State
	since time.Duration

	origin groupOrigin
	group  *Group // nil until a stack shows where it started
	parent *Group
	// Until then its time is held here.
	own Group

	block     *Block // where it is blocked, or was last
	visited   []*Block
	regions   []openRegion
	syscall   *SyscallSite
	calls     int   // system calls since it last blocked
	woke      int64 // the last goroutine that it woke
	assisting bool
	born      bool // within the trace
	fruitful  bool
}

// A groupOrigin is what the trace says of a goroutine's beginning.
type groupOrigin struct {
	start, creator StackID
	seen           StackID // a stack of its own, if start does not say enough
	byTimer        bool
}

type groupKey struct {
	function string
	creator  StackID
	byTimer  bool
}

type blockKey struct {
	stack  StackID
	reason StringID
}

// preempt is on the stack of a goroutine that was interrupted by a signal. The tracer follows
// frame pointers, and there loses the caller of a function that has no frame: often the outermost one.
const preempt = "runtime.asyncPreempt"

// account returns where the goroutine's time is added up.
func (g *goroutine) account() *Group {
	if g.group != nil {
		return g.group
	}
	return &g.own
}

func (a *Analyzer) transition(e *Event) {
	g := a.goroutines.Get(e.Goroutine)
	restated := e.From == Undetermined || e.From == e.To
	if g == nil {
		if e.To == NotExist {
			return
		}
		g = a.admit(e)
	} else if restated && g.state == e.To {
		a.learn(g, e)
		return
	}
	if e.Actor != e.Goroutine && !restated {
		a.actOn(g, e)
	}
	a.settle(g)
	if g.state == Running {
		a.setRunning(a.running - 1)
	}
	if g.state == Undetermined && e.From == Undetermined {
		g.since = a.began // it has been in this state all along
	}
	g.state = e.To
	switch e.To {
	case Running:
		a.setRunning(a.running + 1)
		if len(a.idleStart) > 0 {
			delete(a.idleStart, e.Proc)
		}
	case Waiting:
		g.block, g.calls = nil, 0
	case Syscall:
		g.syscall, g.fruitful = nil, true
	case NotExist:
		if g.born && !g.fruitful {
			g.account().Fruitless++
		}
		a.retire(e.Goroutine, g)
		return
	}
	if e.From != NotExist {
		a.learn(g, e)
	}
}

// actOn notes that g was woken or started by another goroutine, or by the runtime.
func (a *Analyzer) actOn(g *goroutine, e *Event) {
	actor := a.goroutines.Get(e.Actor)
	if actor != nil {
		actor.fruitful = true
	}
	if e.From != Waiting {
		return
	}
	if g.block != nil && (actor == nil || actor.woke == e.Goroutine) {
		g.block.Private++
	}
	if actor != nil {
		actor.woke = e.Goroutine
	}
}

// admit starts the account of a goroutine that is new, or seen for the first time.
func (a *Analyzer) admit(e *Event) *goroutine {
	var g *goroutine
	if n := len(a.spare); n > 0 {
		g, a.spare = a.spare[n-1], a.spare[:n-1]
		*g = goroutine{visited: g.visited[:0], regions: g.regions[:0]}
	} else {
		g = new(goroutine)
	}
	a.goroutines.Set(e.Goroutine, g)
	g.since, g.own.Count = a.now, 1
	if e.From != NotExist {
		return g
	}
	a.summary.Started++
	g.born, g.own.Started = true, 1
	// Timers run on a thread's own stack, where there is no goroutine to be the creator.
	g.origin = groupOrigin{start: e.Start, creator: e.Stack, byTimer: e.Actor <= 0 && e.To == Runnable}
	if creator := a.goroutines.Get(e.Actor); creator != nil {
		g.parent = creator.group
	}
	a.join(g, false)
	return g
}

// learn takes what the stack of an event says about a goroutine in its new state.
func (a *Analyzer) learn(g *goroutine, e *Event) {
	if e.Stack == 0 {
		return
	}
	if g.group == nil {
		if g.origin.seen = e.Stack; !a.table.Stack(e.Stack).Under(preempt) {
			a.join(g, true)
		}
	}
	switch {
	case g.state == Waiting && g.block == nil:
		key := blockKey{e.Stack, e.Reason}
		b := a.blocks[key]
		if b == nil {
			b = &Block{Stack: a.table.Stack(e.Stack), Reason: a.table.String(e.Reason)}
			b.Wait = stacks.WaitOf(b.Reason, b.Stack)
			a.blocks[key] = b
		}
		if !slices.Contains(g.visited, b) {
			if b.Goroutines++; len(g.visited) < rememberedBlocks {
				g.visited = append(g.visited, b)
			}
		}
		g.block, b.Group = b, g.group
	case g.state == Syscall && e.From == Running:
		site := a.syscalls[e.Stack]
		if site == nil {
			site = &SyscallSite{Stack: a.table.Stack(e.Stack)}
			a.syscalls[e.Stack] = site
		}
		if g.calls++; g.calls > burstCalls {
			site.InBurst++
		}
		g.syscall = site
	}
}

// settle charges the time since the goroutine's last change to the state that it was in.
func (a *Analyzer) settle(g *goroutine) {
	d, account := a.now-g.since, g.account()
	g.since = a.now
	switch g.state {
	case Running:
		account.Running += d
		if g.block != nil {
			g.block.RunAfter += d
		}
		if g.assisting {
			a.summary.GC.Assist += d
		}
	case Runnable:
		account.SchedWait.add(d)
		a.summary.SchedWait.add(d)
	case Syscall:
		account.InSyscall += d
		if g.syscall != nil {
			g.syscall.Calls.add(d)
		}
	case Waiting:
		if b := g.block; b != nil {
			b.Woken.add(d)
			if b.Wait == stacks.Network || b.Wait == stacks.Sleep {
				account.External += d
			}
		}
	}
}

// join puts the goroutine in its group. Unless final, it leaves one that was
// started through a launcher to wait for a stack that shows the real function.
func (a *Analyzer) join(g *goroutine, final bool) {
	group, known := a.groupOf[g.origin]
	if !known || group == nil && final {
		group = a.findGroup(g, final)
		if group != nil && final && g.origin.seen == 0 {
			g.enter(group)
			return // not remembered: the next one of this origin may yet show a stack
		}
		a.groupOf[g.origin] = group
	}
	if group != nil {
		g.enter(group)
	}
}

func (a *Analyzer) findGroup(g *goroutine, final bool) *Group {
	var start stacks.Frame
	if s := a.table.Stack(g.origin.start); len(s) > 0 {
		start = *s[0]
	}
	if start.Function == "" || start.IsLauncher() {
		if !final {
			return nil
		}
		if f := a.table.Stack(g.origin.seen).Entry(); f != nil && !f.Is(preempt) {
			start = *f
		}
	}
	key := groupKey{start.Function, g.origin.creator, g.origin.byTimer}
	if a.groups[key] == nil {
		a.groups[key] = &Group{Start: start, Creator: a.table.Stack(g.origin.creator), ByTimer: key.byTimer, Parent: g.parent}
	}
	return a.groups[key]
}

// enter moves the time that the goroutine has held so far into its group.
func (g *goroutine) enter(group *Group) {
	group.Add(&g.own)
	g.group = group
}

func (a *Analyzer) retire(id int64, g *goroutine) {
	if g.group == nil {
		a.join(g, true)
	}
	for _, r := range g.regions {
		r.Partial++
	}
	a.goroutines.Set(id, nil)
	a.spare = append(a.spare, g)
}
