package account

import (
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// A node is something that many charges can have in common: a function, a library's work, or that work for one function.
type node struct {
	function string       // empty for a library's work by whoever asks for it
	work     *stacks.Work // nil for the function itself
	// runtime names the charges that have no function worth showing.
	runtime string
}

// A path is a charge's nodes from the outermost inwards, each once.
type path struct {
	charge *Charge
	nodes  []int32
	taken  bool // by an entry
}

// A graph numbers the nodes of the charges' paths.
type graph struct {
	code  *stacks.Code
	works stacks.Works
	nodes []node
	ids   map[node]int32
	// visited holds, for each node, the number of the last path that had it.
	visited []int
	paths   []path
}

func newGraph(code *stacks.Code, charges Claim) *graph {
	g := &graph{code: code, ids: map[node]int32{}}
	for _, c := range charges {
		g.paths = append(g.paths, path{charge: c})
		g.trace(c)
	}
	return g
}

// visit adds a node to the newest path.
func (g *graph) visit(n node) {
	id, known := g.ids[n]
	if !known {
		id = int32(len(g.nodes))
		g.ids[n] = id
		g.nodes = append(g.nodes, n)
		g.visited = append(g.visited, 0)
	}
	if g.visited[id] != len(g.paths) {
		g.visited[id] = len(g.paths)
		p := &g.paths[len(g.paths)-1]
		p.nodes = append(p.nodes, id)
	}
}

// trace visits a charge's nodes. Only the functions nearest to the user are nodes, so frameworks
// and wrappers fold away. A well-known library's work ends the path, whatever it calls back.
func (g *graph) trace(c *Charge) {
	if c.Activity == stacks.Profiling {
		g.visit(node{runtime: "this profiling"})
		return
	}
	owner := g.nearestOwner(c.Stack)
	caller := ""
	for _, f := range slices.Backward(c.Stack) {
		work := g.works.Of(f)
		isNamed := work != nil && !work.Carrier
		isOwners := owner != stacks.Standard && g.code.Owner(f) == owner
		// Work that calls the main module is a framework, and a dependency's function may be a well-known work itself.
		isFramework := owner == stacks.Main && caller == ""
		switch {
		case isOwners && (owner == stacks.Main || !isNamed):
			caller = f.Function
			g.visit(node{function: caller})
		case isNamed && !isFramework:
			g.visit(node{work: work})
			g.visit(node{function: caller, work: work})
			return
		}
	}
	if caller == "" {
		g.visit(g.ownerless(c))
	}
}

// nearestOwner returns the owner of the stack's frames who is nearest to the user.
func (g *graph) nearestOwner(s stacks.Stack) stacks.Owner {
	owner := stacks.Standard
	for _, f := range s {
		owner = max(owner, g.code.Owner(f))
	}
	return owner
}

// ownerless returns the node of a charge that has no frame outside the standard library.
func (g *graph) ownerless(c *Charge) node {
	for _, f := range slices.Backward(c.Stack) {
		if carrier := g.works.Of(f); carrier != nil { // any other work has ended the path already
			return node{work: carrier}
		}
	}
	if onGoroutine(c.Stack) {
		return node{function: c.Stack.Entry().Function}
	}
	if c.Activity != stacks.Working && c.Activity != stacks.Syscalls {
		return node{runtime: c.Activity.String()}
	}
	// C code has no package, and its callers are often lost.
	for _, f := range c.Stack {
		if !f.Kernel && f.Function != "" {
			return node{function: f.Function}
		}
	}
	return node{runtime: "code without symbols"}
}
