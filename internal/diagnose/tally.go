package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// A Site is a line of user code with what has been charged to it.
type Site struct {
	At     stacks.Frame
	Weight float64
	Stack  stacks.Stack // the heaviest one that leads there

	heaviest float64
}

func (site *Site) add(s stacks.Stack, weight float64) {
	if site.Weight += weight; weight > site.heaviest {
		site.Stack, site.heaviest = s, weight
	}
}

// A Tally charges amounts to the nearest user frame of their stacks.
type Tally struct {
	// Total includes the stacks that have no user frame.
	Total float64

	code  *stacks.Code
	sites map[stacks.Frame]*Site
}

// NewTally returns an empty tally.
func (e *Evidence) NewTally() *Tally {
	return &Tally{code: e.Code, sites: map[stacks.Frame]*Site{}}
}

// Add charges weight to the stack's line, if it has one.
func (t *Tally) Add(s stacks.Stack, weight float64) {
	t.Total += weight
	i := t.code.UserIndex(s)
	if i < 0 {
		return
	}
	site := t.sites[s[i].Site()]
	if site == nil {
		site = &Site{At: *s[i], Stack: s}
		t.sites[s[i].Site()] = site
	}
	site.add(s, weight)
}

// At returns what was charged to a line.
func (t *Tally) At(line stacks.Frame) float64 {
	if site := t.sites[line.Site()]; site != nil {
		return site.Weight
	}
	return 0
}

// In returns what was charged to all the lines of a function.
func (t *Tally) In(function string) (weight float64) {
	for _, site := range t.Lines() {
		if site.At.Function == function {
			weight += site.Weight
		}
	}
	return weight
}

// Lines returns the sites, heaviest first.
func (t *Tally) Lines() []*Site { return slices.SortedFunc(maps.Values(t.sites), heavierFirst) }

// Functions returns each function's heaviest line, with the weight of the whole function, heaviest first.
func (t *Tally) Functions() []*Site {
	var functions []*Site
	seen := map[string]*Site{}
	for _, line := range t.Lines() {
		if f := seen[line.At.Function]; f != nil {
			f.Weight += line.Weight
			continue
		}
		seen[line.At.Function] = new(*line)
		functions = append(functions, seen[line.At.Function])
	}
	slices.SortFunc(functions, heavierFirst)
	return functions
}

func heavierFirst(a, b *Site) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), a.At.Compare(b.At)) }
