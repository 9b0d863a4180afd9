package report

import (
	"github.com/gowhy/gowhy/internal/analyze/profiles"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// An angle is one thing to see of a finding. The first of its choices that has the finding's function in it is shown.
type angle struct {
	label   string
	choices []profiles.Choice
}

var (
	cpuTime     = angle{"CPU time", []profiles.Choice{{Type: "cpu"}}}
	allocations = angle{"Allocations", []profiles.Choice{{Kind: profiles.Heap, Type: "alloc_space"}}}
	heldMemory  = angle{"Memory held", []profiles.Choice{{Kind: profiles.Heap, Type: "inuse_space", Growth: true}, {Kind: profiles.Heap, Type: "inuse_space"}}}
	waits       = angle{"Time waiting", []profiles.Choice{{Kind: "sync"}, {Kind: "block"}}}
	holders     = angle{"Lock holders", []profiles.Choice{{Kind: "mutex"}}}
	calls       = angle{"System calls", []profiles.Choice{{Kind: "syscall"}}}
	wallTime    = angle{"Running and waiting", []profiles.Choice{{Kind: profiles.TraceWall}}}
	goroutines  = angle{"Goroutines", []profiles.Choice{{Kind: profiles.Goroutine}}}
	leaked      = angle{"Goroutines", []profiles.Choice{{Kind: profiles.Goroutine, Growth: true}, {Kind: profiles.Goroutine}}}
)

// angles lists what shows each rule's cause, the most telling first. For any other rule that is CPU time.
var angles = map[string][]angle{
	"channel-contention":  {cpuTime, waits},
	"connection-churn":    {cpuTime, wallTime},
	"forced-pauses":       {wallTime, cpuTime},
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
	"timer-churn":         {cpuTime, allocations, heldMemory},
	"too-many-workers":    {wallTime, cpuTime, goroutines},
}

// An exhibit is a profile that shows a finding, cut down to the stacks through its function.
type exhibit struct {
	label   string
	choice  profiles.Choice
	focus   string
	profile *profiles.Profile
}

// exhibits returns only what has something to show, so that no link leads to an empty page.
func exhibits(f *findings.Finding, catalog *profiles.Catalog) (found []exhibit) {
	wanted, ok := angles[f.Rule]
	if !ok {
		wanted = []angle{cpuTime}
	}
	focus := ""
	if f.Location.Function != "" {
		focus = profiles.Exactly(f.Location.Function)
	}
	for _, a := range wanted {
		if e, ok := a.find(catalog, focus); ok {
			found = append(found, e)
		}
	}
	// A loose file may show the cause from an angle that is not the usual one.
	for _, a := range []angle{wallTime, goroutines} {
		if len(found) > 0 {
			break
		}
		if e, ok := a.find(catalog, focus); ok {
			found = append(found, e)
		}
	}
	return found
}

func (a angle) find(catalog *profiles.Catalog, focus string) (exhibit, bool) {
	filter, err := profiles.ParseFilter(focus, "", nil)
	if err != nil { // the name is not UTF-8
		return exhibit{}, false
	}
	for _, choice := range a.choices {
		if p, err := catalog.Select(choice); err == nil {
			if p = p.Filter(filter); len(p.Samples) > 0 {
				return exhibit{a.label, choice, focus, p}, true
			}
		}
	}
	return exhibit{}, false
}

// view returns the parameters that choose the exhibit's profile, before its focus.
func (e exhibit) view() map[string]string {
	view := map[string]string{"kind": string(e.profile.Kind), "type": e.profile.Type}
	if e.choice.Growth {
		view["growth"] = "1"
	}
	return view
}
