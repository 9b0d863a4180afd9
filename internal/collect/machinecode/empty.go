package machinecode

import (
	"slices"

	"github.com/gowhy/gowhy/internal/collect/disasm"
)

// maxEmptyInsts is several times the length of a loop that tests a few flags. It bounds the search for carried values.
const maxEmptyInsts = 100

// isEmpty reports whether one turn of a loop is like the next: it has no effect outside its
// registers and frame, and carries no state in those.
func (l loop) isEmpty() bool {
	count := 0
	for inst := range l.insts() {
		count++
		if hasEffect(inst) || count > maxEmptyInsts {
			return false
		}
	}
	for _, b := range l.blocks {
		for i := range b.insts {
			if l.carriesState(point{b, i}) {
				return false
			}
		}
	}
	return true
}

func hasEffect(inst disasm.Inst) bool {
	return inst.Op == disasm.Other || inst.Op == disasm.Store || inst.Op == disasm.Call
}

// leadingSpin returns the empty loop that a loop begins with, as in "for { for !ready.Load() {}; work() }".
// The two share their header, so the graph shows them as one.
func (l loop) leadingSpin() (loop, bool) {
	idle := slices.DeleteFunc(slices.Clone(l.blocks), func(b *block) bool { return slices.ContainsFunc(b.insts, hasEffect) })
	for _, component := range components(idle) {
		spin := loop{blocks: component, header: l.header, sharesHeader: true}
		if spin.has(l.header) {
			return spin, spin.isEmpty()
		}
	}
	return loop{}, false
}

// A point is an instruction, by its position in its block.
type point struct {
	block *block
	at    int
}

// carriesState follows an instruction's result, and all that is made from it, round the loop. It reports whether
// that comes back as the instruction's own input, as a count does, or is a setting that the next turn reads.
// A value that one turn loads and the next one tests is neither.
func (l loop) carriesState(origin point) bool {
	// A flow is a place that holds such a value just after a point.
	type flow struct {
		after    point
		place    disasm.Place
		nextTurn bool
	}
	source := origin.block.insts[origin.at]
	isSetting := source.Op != disasm.Compute
	seen := map[flow]bool{}
	pending := []flow{{after: origin, place: source.To}}
	for len(pending) > 0 {
		f := pending[0]
		pending = pending[1:]
		if f.place == disasm.Nowhere || seen[f] {
			continue
		}
		seen[f] = true
		for _, next := range l.following(f.after) {
			inst := next.block.insts[next.at]
			nextTurn := f.nextTurn || next == point{l.header, 0}
			if slices.Contains(inst.From[:], f.place) {
				if next == origin || nextTurn && isSetting {
					return true
				}
				pending = append(pending, flow{next, inst.To, nextTurn})
			}
			if inst.To != f.place {
				pending = append(pending, flow{next, f.place, nextTurn})
			}
		}
	}
	return false
}

// following returns the instructions of the loop that may run just after one.
func (l loop) following(p point) []point {
	if p.at+1 < len(p.block.insts) {
		return []point{{p.block, p.at + 1}}
	}
	var points []point
	for _, succ := range p.block.succs {
		if l.has(succ) {
			points = append(points, point{succ, 0})
		}
	}
	return points
}
