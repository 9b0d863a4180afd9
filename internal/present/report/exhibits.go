package report

import (
	"github.com/gowhy/gowhy/internal/analyze/profiles"
)

// An angle is one thing to see of a cause. The first of its choices that has the cause's function in it is shown.
type angle struct {
	label   string
	choices []profiles.Choice
	// runtimeWork, if set, is the pattern to focus on in place of that function: the runtime does this work on stacks of its own.
	runtimeWork string
}

var (
	cpuTime     = angle{label: "CPU time", choices: []profiles.Choice{{Type: "cpu"}}}
	allocations = angle{label: "Allocations", choices: []profiles.Choice{{Kind: profiles.Heap, Type: "alloc_space"}}}
	heldMemory  = angle{label: "Memory held", choices: []profiles.Choice{{Kind: profiles.Heap, Type: "inuse_space", Growth: true}, {Kind: profiles.Heap, Type: "inuse_space"}}}
	waits       = angle{label: "Time waiting", choices: []profiles.Choice{{Kind: "sync"}, {Kind: "block"}}}
	holders     = angle{label: "Lock holders", choices: []profiles.Choice{{Kind: "mutex"}}}
	calls       = angle{label: "System calls", choices: []profiles.Choice{{Kind: "syscall"}}}
	wallTime    = angle{label: "Running and waiting", choices: []profiles.Choice{{Kind: profiles.TraceWall}}}
	goroutines  = angle{label: "Goroutines", choices: []profiles.Choice{{Kind: profiles.Goroutine}}}
	leaked      = angle{label: "Goroutines", choices: []profiles.Choice{{Kind: profiles.Goroutine, Growth: true}, {Kind: profiles.Goroutine}}}
	scheduling  = angle{label: "CPU in the scheduler", choices: cpuTime.choices, runtimeWork: `^runtime\.(mcall|schedule)$`}
	ticking     = angle{label: "CPU in timers", choices: cpuTime.choices, runtimeWork: `^runtime\.(\(\*timers\)\.check|checkTimers)$`}
)

// runtimeWorkShare is the part of a profile from which the runtime's work is evidence. Every program has a little of it.
const runtimeWorkShare = 0.1

// angles lists what shows each rule's cause, the most telling first. For any other rule that is CPU time.
var angles = map[string][]angle{
	"busy-loop":           {cpuTime, scheduling, wallTime},
	"channel-contention":  {cpuTime, waits},
	"connection-churn":    {cpuTime, wallTime},
	"forced-pauses":       {wallTime, cpuTime},
	"frequent-wakeups":    {wallTime, scheduling, cpuTime, goroutines},
	"gc-pressure":         {allocations, cpuTime},
	"goroutine-leak":      {leaked},
	"heap-growth":         {heldMemory},
	"idle-procs":          {cpuTime, wallTime},
	"lock-contention":     {waits, holders, goroutines, cpuTime},
	"memory-limit-thrash": {heldMemory, cpuTime},
	"repeated-setup":      {cpuTime, allocations},
	"slice-growth":        {cpuTime, allocations},
	"syscall-churn":       {cpuTime, calls},
	"thread-growth":       {leaked, calls},
	"ticker-leak":         {heldMemory, ticking, scheduling},
	"timer-churn":         {cpuTime, allocations, heldMemory},
	"too-many-workers":    {wallTime, cpuTime, goroutines},
}

// An exhibit is a profile that shows a cause, cut down to the stacks that match focus.
type exhibit struct {
	label  string
	choice profiles.Choice
	focus  string
	// function is the one that focus stands for. It is empty for the runtime's work, and for a whole profile.
	function string
	profile  *profiles.Profile
}

// An exhibitFinder searches the profiles of a catalog, and sums each of them only once.
type exhibitFinder struct {
	catalog  *profiles.Catalog
	selected map[profiles.Choice]*profiles.Profile // nil for a choice that the catalog cannot serve
}

func newExhibitFinder(catalog *profiles.Catalog) *exhibitFinder {
	return &exhibitFinder{catalog, map[profiles.Choice]*profiles.Profile{}}
}

// profile returns nil if there is no such profile.
func (x *exhibitFinder) profile(choice profiles.Choice) *profiles.Profile {
	p, known := x.selected[choice]
	if !known {
		p, _ = x.catalog.Select(choice) // the diagnosis itself says which sources failed
		x.selected[choice] = p
	}
	return p
}

// exhibits returns only what has something to show, so that no link leads to an empty page.
func (x *exhibitFinder) exhibits(rule, function string) (found []exhibit) {
	wanted, ok := angles[rule]
	if !ok {
		wanted = []angle{cpuTime}
	}
	for _, a := range wanted {
		if e, ok := x.find(a, function); ok {
			found = append(found, e)
		}
	}
	if len(found) > 0 {
		return found
	}
	// A loose file may show the cause from an angle that is not the usual one.
	for _, a := range []angle{wallTime, goroutines} {
		if e, ok := x.find(a, function); ok {
			return []exhibit{e}
		}
	}
	return nil
}

func (x *exhibitFinder) find(a angle, function string) (exhibit, bool) {
	e := exhibit{label: a.label}
	leastShare := 0.0
	switch {
	case a.runtimeWork != "":
		e.focus = a.runtimeWork
		leastShare = runtimeWorkShare
	case function != "":
		e.focus = profiles.Exactly(function)
		e.function = function
	}
	filter, err := profiles.ParseFilter(e.focus, "", nil)
	if err != nil { // the name is not UTF-8
		return exhibit{}, false
	}
	for _, choice := range a.choices {
		p := x.profile(choice)
		if p == nil {
			continue
		}
		p = p.Filter(filter)
		if len(p.Samples) > 0 && p.Share(p.Total) >= leastShare {
			e.choice = choice
			e.profile = p
			return e, true
		}
	}
	return exhibit{}, false
}

// view returns the parameters that open a tab on the exhibit's profile, before its focus.
func (e exhibit) view(tab string) map[string]string {
	view := map[string]string{"tab": tab, "kind": string(e.profile.Kind), "type": e.profile.Type}
	if e.choice.Growth {
		view["growth"] = "1"
	}
	return view
}
