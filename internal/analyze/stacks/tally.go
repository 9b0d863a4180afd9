package stacks

import (
	"cmp"
	"maps"
	"slices"
)

// A Site is a line of user code with what has been charged to it.
type Site struct {
	At     Frame
	Weight float64
	Stack  Stack // the heaviest one that leads there

	heaviest float64
}

// Add charges weight to the site, for a stack that leads there.
func (site *Site) Add(s Stack, weight float64) {
	site.Weight += weight
	if weight > site.heaviest {
		site.Stack = s
		site.heaviest = weight
	}
}

// HeavierFirst orders sites by weight, and those of one weight by position.
func HeavierFirst(a, b *Site) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), a.At.Compare(b.At)) }

// A Tally charges amounts to the nearest user frame of their stacks.
type Tally struct {
	// Total includes the stacks that have no user frame.
	Total float64

	code      *Code
	lines     map[Frame]*Site
	functions map[string]float64
}

// NewTally returns an empty tally.
func (c *Code) NewTally() *Tally {
	return &Tally{code: c, lines: map[Frame]*Site{}, functions: map[string]float64{}}
}

// Add charges weight to the stack's line, if it has one.
func (t *Tally) Add(s Stack, weight float64) {
	t.Total += weight
	i := t.code.UserIndex(s)
	if i < 0 {
		return
	}
	site := t.lines[s[i].Site()]
	if site == nil {
		site = &Site{At: *s[i], Stack: s}
		t.lines[s[i].Site()] = site
	}
	site.Add(s, weight)
	t.functions[s[i].Function] += weight
}

// At returns what was charged to a line.
func (t *Tally) At(line Frame) float64 {
	if site := t.lines[line.Site()]; site != nil {
		return site.Weight
	}
	return 0
}

// In returns what was charged to all the lines of a function.
func (t *Tally) In(function string) float64 { return t.functions[function] }

// Located returns what was charged to any line.
func (t *Tally) Located() (weight float64) {
	for _, site := range t.Lines() {
		weight += site.Weight
	}
	return weight
}

// Lines returns the sites, heaviest first.
func (t *Tally) Lines() []*Site { return slices.SortedFunc(maps.Values(t.lines), HeavierFirst) }

// Heaviest returns the first of Lines, or nil if nothing was charged to a line.
func (t *Tally) Heaviest() *Site {
	if lines := t.Lines(); len(lines) > 0 && lines[0].Weight > 0 {
		return lines[0]
	}
	return nil
}

// Functions returns each function's heaviest line, with the weight of the whole function, heaviest first.
func (t *Tally) Functions() (functions []*Site) {
	seen := map[string]bool{}
	for _, line := range t.Lines() {
		if name := line.At.Function; !seen[name] {
			seen[name] = true
			functions = append(functions, &Site{At: line.At, Weight: t.functions[name], Stack: line.Stack})
		}
	}
	slices.SortFunc(functions, HeavierFirst)
	return functions
}
