package profiles

import (
	"cmp"
	"maps"
	"slices"
)

// A Row is a function with what it spends itself, and together with all that it calls.
type Row struct {
	Function
	Flat, Cum Weight

	index int32
}

// An Order is the column that a table is sorted by.
type Order bool

// The orders.
const (
	ByFlat Order = false
	ByCum  Order = true
)

// Table lists the functions, the heaviest first; in a comparison, the one that changed most.
func (p *Profile) Table(order Order) []Row {
	flat, cum := make([]Weight, len(p.Functions)), make([]Weight, len(p.Functions))
	counted := make([]int, len(p.Functions)) // a function that recurses counts once in a sample
	for i, s := range p.Samples {
		flat[p.function(s.Stack[0])].add(s.Weight)
		for _, frame := range s.Stack {
			if f := p.function(frame); counted[f] != i+1 {
				counted[f] = i + 1
				cum[f].add(s.Weight)
			}
		}
	}
	rows := []Row{}
	for i, f := range p.Functions {
		if cum[i].Size() > 0 {
			rows = append(rows, Row{f, flat[i], cum[i], int32(i)})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		first, second := heavier(a.Flat, b.Flat), heavier(a.Cum, b.Cum)
		if order == ByCum {
			first, second = second, first
		}
		return cmp.Or(first, second, cmp.Compare(a.Name, b.Name), cmp.Compare(a.Class, b.Class))
	})
	return rows
}

// heavier orders weights by their change, which without a base is their value.
func heavier(a, b Weight) int {
	return cmp.Or(cmp.Compare(max(b.Change(), -b.Change()), max(a.Change(), -a.Change())), cmp.Compare(b.Size(), a.Size()))
}

// A Call is the weight that passes between a function and one of its neighbours.
type Call struct {
	Function
	Weight
}

// Calls returns who calls a row's function, and whom it calls, the heaviest first.
func (p *Profile) Calls(r Row) (callers, callees []Call) {
	var above, below tally[int32]
	for i, s := range p.Samples {
		for depth, frame := range s.Stack {
			if p.function(frame) != r.index {
				continue
			}
			if depth > 0 {
				below.add(p.function(s.Stack[depth-1]), i, s.Weight)
			}
			if depth+1 < len(s.Stack) {
				above.add(p.function(s.Stack[depth+1]), i, s.Weight)
			}
		}
	}
	list := func(t tally[int32]) []Call {
		calls := []Call{}
		for _, f := range slices.Sorted(maps.Keys(t)) {
			calls = append(calls, Call{p.Functions[f], t[f].Weight})
		}
		slices.SortStableFunc(calls, func(a, b Call) int { return cmp.Or(heavier(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name)) })
		return calls
	}
	return list(above), list(below)
}

// A tally sums weights by key. A sample counts once for a key, however often recursion brings it there.
type tally[K comparable] map[K]tallied

type tallied struct {
	Weight
	sample int // the last one added, plus one
}

func (t *tally[K]) add(key K, sample int, w Weight) {
	if *t == nil {
		*t = tally[K]{}
	}
	if sum := (*t)[key]; sum.sample != sample+1 {
		sum.add(w)
		(*t)[key] = tallied{sum.Weight, sample + 1}
	}
}
