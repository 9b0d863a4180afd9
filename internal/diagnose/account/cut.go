package account

import (
	"cmp"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

const (
	// A callee is the cause, rather than its caller, if it has mostOfCaller of the caller's cost;
	// or largeOfCaller of it, and largeOfTotal of the whole process's.
	mostOfCaller, largeOfCaller, largeOfTotal = 0.5, 0.3, 0.25
	// ofDispatcher is mostOfCaller for a goroutine's outermost function, which does unrelated things in turn.
	ofDispatcher = 0.15
	// passThrough is the share from which a function only wraps its callee.
	passThrough = 0.95
	// leastEntry is the share of the total below which paths are not listed one by one, and maxEntries their greatest number.
	leastEntry, maxEntries = 0.005, 60
	// plainShare is the part of a function's cost that must be its own arithmetic for it to be a mere step of its caller's loop.
	plainShare = 0.8
	// ownWorkShare is the part of a function's cost, outside its helpers, from which it does more than call them.
	ownWorkShare = 0.1
)

// cut divides the charges into entries. It follows the heaviest path down to where the
// cost stops being one thing, takes all the charges through that node, and repeats.
func cut(set *facts.Set, charges Claim, total float64) (entries []*Entry) {
	c := newCutter(set, charges, total)
	for len(c.nodes) > 0 && len(entries) < maxEntries {
		// Of equals, the first node is the outermost.
		cores := slices.Max(c.left)
		top := int32(slices.Index(c.left, cores))
		if cores < leastEntry*total {
			break
		}
		id := c.descend(top, cores)
		claim := c.through(id)
		if id != top && c.belongsToCaller(c.nodes[id], claim) {
			c.folded[id] = true
			continue
		}
		c.take(id)
		entries = append(entries, describe(set, &c.works, c.nodes[id], claim))
	}
	if rest := charges.Where(func(c *Charge) bool { return c.Entry == nil }); len(rest) > 0 {
		small := newEntry(rest)
		small.What = "many small paths"
		small.Scattered = true
		entries = append(entries, small)
	}
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Compare(b.Cores, a.Cores) })
	return entries
}

// A cutter follows what is in no entry yet.
type cutter struct {
	*graph
	set   *facts.Set
	total float64
	// folded marks the nodes whose cost belongs to their caller.
	folded map[int32]bool
	// By node: the paths through it, and the cores of those that are in no entry.
	pathsOf [][]*path
	left    []float64
}

func newCutter(set *facts.Set, charges Claim, total float64) *cutter {
	c := &cutter{graph: newGraph(set.Code, charges), set: set, total: total, folded: map[int32]bool{}}
	c.pathsOf = make([][]*path, len(c.nodes))
	c.left = make([]float64, len(c.nodes))
	for i, p := range c.paths {
		for _, n := range p.nodes {
			c.pathsOf[n] = append(c.pathsOf[n], &c.paths[i])
			c.left[n] += p.charge.Cores
		}
	}
	return c
}

// open returns the paths through a node that are in no entry.
func (c *cutter) open(id int32) []*path {
	c.pathsOf[id] = slices.DeleteFunc(c.pathsOf[id], func(p *path) bool { return p.taken })
	return c.pathsOf[id]
}

// take sets the paths through a node aside for an entry.
func (c *cutter) take(id int32) {
	for _, p := range c.open(id) {
		p.taken = true
		for _, n := range p.nodes {
			c.left[n] -= p.charge.Cores
		}
	}
}

// below sums up what lies under one node.
type below struct {
	cores []float64 // by node
	depth []float64 // by node: its distance, times its cores
	// outermost is the cores for which the node itself is the goroutine's first.
	outermost float64
}

func (c *cutter) below(id int32) below {
	b := below{cores: make([]float64, len(c.nodes)), depth: make([]float64, len(c.nodes))}
	for _, p := range c.open(id) {
		at := slices.Index(p.nodes, id)
		if at == 0 {
			b.outermost += p.charge.Cores
		}
		for distance, n := range p.nodes[at+1:] {
			b.cores[n] += p.charge.Cores
			b.depth[n] += p.charge.Cores * float64(distance+1)
		}
	}
	return b
}

// descend returns the innermost node at or below id that still is one cause. A callee need not be
// a direct one, so a function that is reached from many places is found as a whole.
func (c *cutter) descend(id int32, cores float64) int32 {
	passed := map[int32]bool{} // mutual recursion puts each of two functions below the other
	for {
		passed[id] = true
		b := c.below(id)
		next := int32(-1)
		for n := range int32(len(c.nodes)) {
			if b.cores[n] == 0 || passed[n] || c.folded[n] {
				continue
			}
			if next < 0 || b.prefers(n, next, cores) {
				next = n
			}
		}
		isDispatcher := c.nodes[id].work == nil && b.outermost > mostOfCaller*cores
		if next < 0 || !c.isCause(b.cores[next], cores, isDispatcher) {
			return id
		}
		id, cores = next, b.cores[next]
	}
}

// prefers reports whether x is a better step down than y: the heavier, or the deeper if both have nearly all of the cores.
func (b below) prefers(x, y int32, cores float64) bool {
	if min(b.cores[x], b.cores[y]) >= passThrough*cores {
		return b.depth[x]/b.cores[x] > b.depth[y]/b.cores[y]
	}
	return b.cores[x] > b.cores[y]
}

func (c *cutter) isCause(callee, caller float64, isDispatcher bool) bool {
	if isDispatcher {
		return callee >= ofDispatcher*caller
	}
	return callee >= mostOfCaller*caller || callee >= largeOfCaller*caller && callee >= largeOfTotal*c.total
}

func (c *cutter) through(id int32) (claim Claim) {
	for _, p := range c.open(id) {
		claim = append(claim, p.charge)
	}
	return claim
}

// belongsToCaller reports whether a function without a loop costs so much only because a loop further out repeats it. Its caller
// is then the cause: the loop itself, if the function is as cheap as a comparison; or what the loop calls, if it only helps with that one's own work.
func (c *cutter) belongsToCaller(n node, claim Claim) bool {
	if n.work != nil || n.function == "" {
		return false
	}
	site := claim.HeaviestLine(n.function)
	at := site.Stack.Find(n.function)
	callers := site.Stack[at+1:]
	if loops, known := c.set.LoopsAt(site.At); !known || len(loops) > 0 || len(callers) == 0 {
		return false
	}
	if len(multipliers(c.set, callers[:1])) > 0 {
		// The runtime's helpers, such as the one that compares strings, are as cheap as arithmetic.
		callsOut := slices.ContainsFunc(site.Stack[:at], func(f *stacks.Frame) bool { return f.Package() != "" && f.Package() != "runtime" })
		return !callsOut && claim.Of(stacks.Working).Cores() >= plainShare*claim.Cores()
	}
	caller, isNode := c.ids[node{function: callers[0].Function}]
	calledByLoop := isNode && len(callers) > 1 && len(multipliers(c.set, callers[1:2])) > 0
	if !calledByLoop {
		return false
	}
	own := c.through(caller).Where(func(charge *Charge) bool {
		return c.code.MainIndex(charge.Stack) == charge.Stack.Find(callers[0].Function)
	})
	return own.Cores() >= ownWorkShare*c.left[caller]
}
