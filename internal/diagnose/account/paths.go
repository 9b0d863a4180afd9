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
	// frames remembers what trace needs of each frame, since a profile has far fewer frames than uses of them.
	frames  map[*stacks.Frame]*frameInfo
	scratch []*frameInfo
	paths   []path
}

// A frameInfo is what the graph knows of a frame.
type frameInfo struct {
	function string
	owner    stacks.Owner
	work     *stacks.Work
	id       int32 // of its function's node; -1 until that is visited
}

func newGraph(code *stacks.Code, charges Claim) *graph {
	g := &graph{code: code, ids: map[node]int32{}, frames: map[*stacks.Frame]*frameInfo{}, paths: make([]path, 0, len(charges))}
	for _, c := range charges {
		g.paths = append(g.paths, path{charge: c, nodes: make([]int32, 0, len(c.Stack)+1)})
		g.trace(c)
	}
	return g
}

// idOf returns a node's number, and gives a new node the next one.
func (g *graph) idOf(n node) int32 {
	id, known := g.ids[n]
	if !known {
		id = int32(len(g.nodes))
		g.ids[n] = id
		g.nodes = append(g.nodes, n)
		g.visited = append(g.visited, 0)
	}
	return id
}

// visit adds a node to the newest path.
func (g *graph) visit(id int32) {
	if g.visited[id] != len(g.paths) {
		g.visited[id] = len(g.paths)
		p := &g.paths[len(g.paths)-1]
		p.nodes = append(p.nodes, id)
	}
}

// describeFrames returns what is known of a stack's frames, which is good until the next call, and the owner among them who is nearest to the user.
func (g *graph) describeFrames(s stacks.Stack) (frames []*frameInfo, nearest stacks.Owner) {
	g.scratch = g.scratch[:0]
	for _, f := range s {
		info := g.frames[f]
		if info == nil {
			info = &frameInfo{function: f.Function, owner: g.code.Owner(f), work: g.works.Of(f), id: -1}
			g.frames[f] = info
		}
		g.scratch = append(g.scratch, info)
		nearest = max(nearest, info.owner)
	}
	return g.scratch, nearest
}

// trace visits a charge's nodes. Only the functions nearest to the user are nodes, so frameworks
// and wrappers fold away. A well-known library's work ends the path, whatever it calls back.
func (g *graph) trace(c *Charge) {
	if c.Activity == stacks.Profiling {
		g.visit(g.idOf(node{runtime: "this profiling"}))
		return
	}
	frames, owner := g.describeFrames(c.Stack)
	caller := ""
	for _, f := range slices.Backward(frames) {
		work := f.work
		isNamed := work != nil && !work.Carrier
		isOwners := owner != stacks.Standard && f.owner == owner
		// Work that calls the main module is a framework, and a dependency's function may be a well-known work itself.
		isFramework := owner == stacks.Main && caller == ""
		switch {
		case isOwners && (owner == stacks.Main || !isNamed):
			caller = f.function
			if f.id < 0 {
				f.id = g.idOf(node{function: caller})
			}
			g.visit(f.id)
		case isNamed && !isFramework:
			g.visit(g.idOf(node{work: work}))
			g.visit(g.idOf(node{function: caller, work: work}))
			return
		}
	}
	if caller == "" {
		g.visit(g.idOf(g.ownerless(c)))
	}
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
