package machinecode

import (
	"iter"
	"slices"
	"sort"

	"github.com/gowhy/gowhy/internal/collect/disasm"
)

// maxNesting is deeper than loops are written. A state machine made of gotos can look deeper, at great cost.
const maxNesting = 12

// A loop is blocks that can all reach each other.
type loop struct {
	blocks []*block // by address
	header *block   // where it is entered
	// sharesHeader says that the loop around it has the same header.
	sharesHeader bool
}

func (l loop) has(b *block) bool {
	_, found := slices.BinarySearchFunc(l.blocks, b, byAddress)
	return found
}

func (l loop) holds(pc uint64) bool {
	i := sort.Search(len(l.blocks), func(i int) bool { return l.blocks[i].last().PC >= pc })
	return i < len(l.blocks) && l.blocks[i].insts[0].PC <= pc
}

func (l loop) insts() iter.Seq[disasm.Inst] {
	return func(yield func(disasm.Inst) bool) {
		for _, b := range l.blocks {
			for _, inst := range b.insts {
				if !yield(inst) {
					return
				}
			}
		}
	}
}

// loops builds the function's graph and returns its loops, each before those nested in it.
func (fn *function) loops() []loop {
	fn.buildGraph()
	return loopsAmong(fn.reachable(), 1)
}

// loopsAmong finds the outermost loops as strongly connected components.
// What still is a cycle in one of them without its header is a nested loop.
func loopsAmong(blocks []*block, depth int) []loop {
	var loops []loop
	for _, component := range components(blocks) {
		l := loop{blocks: component, header: component[0]}
		for _, b := range component {
			if b.index == 0 || slices.ContainsFunc(b.preds, func(pred *block) bool { return !l.has(pred) }) {
				l.header = b
				break
			}
		}
		loops = append(loops, l)
		if depth < maxNesting {
			body := slices.DeleteFunc(slices.Clone(component), func(b *block) bool { return b == l.header })
			loops = append(loops, loopsAmong(body, depth+1)...)
		}
	}
	return loops
}

// components returns the strongly connected components among blocks that hold a cycle, by Tarjan's algorithm.
func components(blocks []*block) [][]*block {
	type mark struct {
		order, low int // order is 0 until the block is visited
		onStack    bool
	}
	marks := make(map[*block]*mark, len(blocks))
	for _, b := range blocks {
		marks[b] = new(mark)
	}
	var found [][]*block
	var stack []*block
	visited := 0
	var visit func(b *block)
	visit = func(b *block) {
		visited++
		m := marks[b]
		*m = mark{order: visited, low: visited, onStack: true}
		bottom := len(stack)
		stack = append(stack, b)
		for _, succ := range b.succs {
			switch next := marks[succ]; {
			case next == nil:
			case next.order == 0:
				visit(succ)
				m.low = min(m.low, next.low)
			case next.onStack:
				m.low = min(m.low, next.order)
			}
		}
		if m.low != m.order {
			return
		}
		component := stack[bottom:]
		stack = stack[:bottom]
		for _, member := range component {
			marks[member].onStack = false
		}
		if len(component) > 1 || slices.Contains(b.succs, b) {
			found = append(found, slices.SortedFunc(slices.Values(component), byAddress))
		}
	}
	for _, b := range blocks {
		if marks[b].order == 0 {
			visit(b)
		}
	}
	return found
}
