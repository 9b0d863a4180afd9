package goruntime

import (
	"maps"

	"github.com/gowhy/gowhy/internal/collect/disasm"
)

// A useKind says what an instruction does with an address.
type useKind uint8

const (
	loads  useKind = iota // reads the memory there
	stores                // writes it, or updates it atomically
	points                // computes the address
	passes                // calls a function with the address as its first argument
)

// A use is one reference of a function to a fixed address.
type use struct {
	addr   uint64
	kind   useKind
	size   int    // in bytes, for loads and stores
	callee uint64 // for passes
}

type place = disasm.Place

// A tracker follows fixed addresses through the registers and spill slots of one function, in one forward pass.
// It ignores what loops carry back, which is enough for the addresses of globals.
type tracker struct {
	held    map[place]uint64            // nil after a jump or return
	pending map[uint64]map[place]uint64 // what the jumps seen so far bring to their targets
	uses    []use
}

// newTracker starts at a function's entry. The receiver is 0 unless the function is a method of a known global.
func newTracker(receiver uint64) *tracker {
	t := &tracker{held: map[place]uint64{}, pending: map[uint64]map[place]uint64{}}
	if receiver != 0 {
		t.held[disasm.FirstArg] = receiver
	}
	return t
}

// meet keeps in a what b agrees with. A nil map is a path that is never taken.
func meet(a, b map[place]uint64) map[place]uint64 {
	if a == nil {
		return maps.Clone(b)
	}
	if b != nil {
		maps.DeleteFunc(a, func(p place, addr uint64) bool { return b[p] != addr })
	}
	return a
}

// reach joins the paths that lead to an instruction.
func (t *tracker) reach(pc uint64) {
	if t.held = meet(t.held, t.pending[pc]); t.held == nil {
		t.held = map[place]uint64{}
	}
}

func (t *tracker) branch(target uint64) { t.pending[target] = meet(t.pending[target], t.held) }

func (t *tracker) leave() { t.held = nil }

func (t *tracker) point(to place, addr uint64) {
	t.held[to] = addr
	t.uses = append(t.uses, use{addr: addr, kind: points})
}

func (t *tracker) move(to, from place) {
	if addr, ok := t.held[from]; ok {
		t.held[to] = addr
	} else {
		t.forget(to)
	}
}

func (t *tracker) forget(p place) { delete(t.held, p) }

func (t *tracker) forgetRegisters() {
	maps.DeleteFunc(t.held, func(p place, _ uint64) bool { return p < disasm.Registers })
}

func (t *tracker) access(addr uint64, kind useKind, size int) {
	t.uses = append(t.uses, use{addr: addr, kind: kind, size: size})
}

// call clobbers every register, since Go's calling convention saves none.
func (t *tracker) call(callee uint64) {
	if addr, ok := t.held[disasm.FirstArg]; ok {
		t.uses = append(t.uses, use{addr: addr, kind: passes, callee: callee})
	}
	t.forgetRegisters()
}
