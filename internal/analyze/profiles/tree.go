package profiles

import (
	"cmp"
	"container/heap"
	"slices"
)

// A Tree is the stacks, merged from their roots or, if inverted, from their leaves.
type Tree struct {
	// Nodes is in depth-first order, with siblings by name. The first stands for all samples.
	Nodes []Node
	// Pruned says that the lightest nodes were left out. Their weight stays in their parents' totals.
	Pruned bool
}

// A Node is a function at one place in the tree.
type Node struct {
	Function    int32 // in Profile.Functions; -1 for the first node
	Depth       int
	Class       Class
	Total, Self Weight
}

type branch struct {
	Node
	parent   *branch
	children []*branch
	samples  []int32 // that pass through it
}

// Tree returns the heaviest limit nodes. It grows the heaviest branch first, so that
// its cost follows the limit rather than the millions of nodes that a large profile has.
func (p *Profile) Tree(inverted bool, limit int) Tree {
	root := &branch{Node: Node{Function: -1, Class: Library, Total: p.Total}, samples: make([]int32, len(p.Samples))}
	for i := range root.samples {
		root.samples[i] = int32(i)
	}
	s := splitter{Profile: p, inverted: inverted, child: make([]*branch, len(p.Functions)), count: make([]int, len(p.Functions))}
	pending := &byWeight{root}
	for n := 0; n < limit && pending.Len() > 0; n++ {
		b := heap.Pop(pending).(*branch)
		if b.parent != nil {
			b.parent.children = append(b.parent.children, b)
		}
		for _, child := range s.split(b) {
			heap.Push(pending, child)
		}
	}
	t := Tree{Pruned: pending.Len() > 0}
	for todo := []*branch{root}; len(todo) > 0; {
		b := todo[len(todo)-1]
		t.Nodes = append(t.Nodes, b.Node)
		slices.SortFunc(b.children, func(x, y *branch) int { // backwards, since the last is taken first
			return cmp.Or(cmp.Compare(p.Functions[y.Function].Name, p.Functions[x.Function].Name), cmp.Compare(y.Class, x.Class))
		})
		todo = append(todo[:len(todo)-1], b.children...)
	}
	return t
}

type splitter struct {
	*Profile
	inverted bool
	// child and count are scratch space, by function.
	child []*branch
	count []int
}

// next returns the function that follows a branch in one of its samples, or -1 if the sample ends there.
func (s *splitter) next(b *branch, sample int32) int32 {
	switch stack := s.Samples[sample].Stack; {
	case b.Depth == len(stack):
		return -1
	case s.inverted:
		return s.function(stack[b.Depth])
	default:
		return s.function(stack[len(stack)-1-b.Depth])
	}
}

// split deals a branch's samples out to its children.
func (s *splitter) split(b *branch) (children []*branch) {
	for _, sample := range b.samples {
		f := s.next(b, sample)
		if f < 0 {
			b.Self.add(s.Samples[sample].Weight)
			continue
		}
		if s.child[f] == nil {
			class := s.Functions[f].Class
			if class == Runtime && b.Class == GC && !s.inverted {
				class = GC
			}
			s.child[f] = &branch{Node: Node{Function: f, Depth: b.Depth + 1, Class: class}, parent: b}
			children = append(children, s.child[f])
		}
		s.child[f].Total.add(s.Samples[sample].Weight)
		s.count[f]++
	}
	for _, c := range children {
		c.samples = make([]int32, 0, s.count[c.Function])
	}
	for _, sample := range b.samples {
		if f := s.next(b, sample); f >= 0 {
			s.child[f].samples = append(s.child[f].samples, sample)
		}
	}
	for _, c := range children {
		s.child[c.Function], s.count[c.Function] = nil, 0
	}
	b.samples = nil
	return children
}

type byWeight []*branch

func (h byWeight) Len() int      { return len(h) }
func (h byWeight) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h byWeight) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[j].Total.Size(), h[i].Total.Size()), cmp.Compare(h[i].Depth, h[j].Depth)) < 0
}
func (h *byWeight) Push(b any) { *h = append(*h, b.(*branch)) }
func (h *byWeight) Pop() any {
	b := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return b
}
