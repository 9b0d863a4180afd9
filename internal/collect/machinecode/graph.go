package machinecode

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/collect/disasm"
	"github.com/gowhy/gowhy/internal/collect/symbols"
)

// A function is the control-flow graph of a function that has code of its own.
type function struct {
	program *program
	symbols.Func
	frames *symbols.FuncFrames
	insts  []disasm.Inst // none if it cannot be decoded
	blocks []*block      // by address
}

// A block is instructions that always run from the first to the last.
type block struct {
	index        int // in function.blocks
	insts        []disasm.Inst
	succs, preds []*block
}

func (b *block) last() disasm.Inst { return b.insts[len(b.insts)-1] }

func (b *block) link(to *block) {
	if to != nil {
		b.succs = append(b.succs, to)
		to.preds = append(to.preds, b)
	}
}

// decode reads a function's instructions. Its blocks are left until they are needed.
func (p *program) decode(f symbols.Func) *function {
	fn := &function{program: p, Func: f, frames: p.FuncFrames(f)}
	if f.Name == "" || f.End-f.Entry > maxFuncBytes {
		return fn
	}
	code := make([]byte, f.End-f.Entry)
	if p.ReadAt(code, f.Entry) == nil {
		fn.insts = disasm.Decode(p.ELF.Machine, code, f.Entry)
	}
	return fn
}

// neverReturns reports whether the compiler puts unrelated code after a call. The code after morestack
// does run, but only to jump back to the function's entry, which is no loop.
func (p *program) neverReturns(inst disasm.Inst) bool {
	if inst.Op != disasm.Call {
		return false
	}
	name, inRuntime := strings.CutPrefix(p.calleeName(inst.Value), "runtime.")
	if !inRuntime {
		return false
	}
	return name == "gopanic" || name == "block" || strings.HasPrefix(name, "panic") || strings.HasPrefix(name, "morestack")
}

func (fn *function) buildGraph() {
	tables := fn.jumpTables()
	starts := fn.splitBlocks(tables)
	var unresolved []*block
	for _, b := range fn.blocks {
		var next *block
		if b.index+1 < len(fn.blocks) {
			next = fn.blocks[b.index+1]
		}
		switch last := b.last(); {
		case last.Op == disasm.Exit, fn.program.neverReturns(last):
		case last.Op == disasm.Jump:
			b.link(starts[last.Value])
		case last.Op == disasm.Branch:
			b.link(starts[last.Value])
			b.link(next)
		case last.Op == disasm.IndirectJump && len(tables[last.PC]) == 0:
			unresolved = append(unresolved, b)
		case last.Op == disasm.IndirectJump:
			for _, target := range tables[last.PC] {
				b.link(starts[target])
			}
		default:
			b.link(next)
		}
	}
	// Without its table, a jump is taken to lead to the code that nothing else reaches.
	for _, jump := range unresolved {
		for _, b := range fn.blocks[jump.index+1:] {
			if len(b.preds) == 0 && !fn.program.neverReturns(fn.blocks[b.index-1].last()) {
				jump.link(b)
			}
		}
	}
}

// splitBlocks fills fn.blocks, and returns them by their first address.
func (fn *function) splitBlocks(tables map[uint64][]uint64) map[uint64]*block {
	isTarget := map[uint64]bool{}
	for _, inst := range fn.insts {
		if inst.Op == disasm.Jump || inst.Op == disasm.Branch {
			isTarget[inst.Value] = true
		}
	}
	for _, targets := range tables {
		for _, target := range targets {
			isTarget[target] = true
		}
	}
	starts := map[uint64]*block{}
	first := 0
	for i, inst := range fn.insts {
		endsFlow := inst.Op >= disasm.Jump || fn.program.neverReturns(inst)
		if endsFlow || i+1 == len(fn.insts) || isTarget[fn.insts[i+1].PC] {
			b := &block{index: len(fn.blocks), insts: fn.insts[first : i+1]}
			fn.blocks = append(fn.blocks, b)
			starts[b.insts[0].PC] = b
			first = i + 1
		}
	}
	return starts
}

// jumpTables returns the targets of the jump of each switch statement that has a table, by the jump's address.
func (fn *function) jumpTables() map[uint64][]uint64 {
	// The table's address is loaded just before the jump.
	const reach = 4
	tables := map[uint64]uint64{}
	isTable := map[uint64]bool{}
	for i, jump := range fn.insts {
		if jump.Op != disasm.IndirectJump {
			continue
		}
		for _, inst := range fn.insts[max(i-reach, 0):i] {
			if inst.Op == disasm.Address {
				tables[jump.PC] = inst.Value
			}
		}
		isTable[tables[jump.PC]] = true
	}
	targets := map[uint64][]uint64{}
	for pc, table := range tables {
		targets[pc] = fn.readTable(table, isTable)
	}
	return targets
}

// readTable reads up to the next table, or to the first word that does not point into the function.
func (fn *function) readTable(table uint64, isTable map[uint64]bool) []uint64 {
	var targets []uint64
	var word [8]byte
	for addr := table; addr == table || !isTable[addr]; addr += uint64(len(word)) {
		if len(targets) == maxFuncBytes || fn.program.ReadAt(word[:], addr) != nil {
			break
		}
		target := binary.LittleEndian.Uint64(word[:])
		if target <= fn.Entry || target >= fn.End {
			break
		}
		targets = append(targets, target)
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// reachable returns the blocks that the entry leads to, by address. The others are padding, data and recovery from panics.
func (fn *function) reachable() []*block {
	if len(fn.blocks) == 0 {
		return nil
	}
	seen := make([]bool, len(fn.blocks))
	seen[0] = true
	found := []*block{fn.blocks[0]}
	for i := 0; i < len(found); i++ {
		for _, next := range found[i].succs {
			if !seen[next.index] {
				seen[next.index] = true
				found = append(found, next)
			}
		}
	}
	slices.SortFunc(found, byAddress)
	return found
}

func byAddress(a, b *block) int { return cmp.Compare(a.index, b.index) }
