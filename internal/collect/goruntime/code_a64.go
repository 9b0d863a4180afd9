package goruntime

import (
	"encoding/binary"

	"github.com/gowhy/gowhy/internal/collect/disasm"
)

// usesARM64 lists the fixed addresses that the function at entry refers to.
func usesARM64(code []byte, entry, receiver uint64) []use {
	t := newTracker(receiver)
	for at := 0; at+4 <= len(code); at += 4 {
		pc := entry + uint64(at)
		t.reach(pc)
		t.stepARM64(disasm.ARM64(binary.LittleEndian.Uint32(code[at:])), pc)
	}
	return t.uses
}

func (t *tracker) stepARM64(i disasm.ARM64, pc uint64) {
	rd, rn := i.Reg(0), i.Reg(5)
	addr, isRelative := i.Relative(pc)
	flow, target := i.Flow(pc)
	switch {
	case isRelative:
		t.held[rd] = addr
	case i.Is(0xff800000, 0x91000000): // ADD of an immediate
		if base, ok := t.held[rn]; ok {
			t.point(rd, base+i.Bits(10, 12)<<(12*i.Bits(22, 1)))
		} else {
			t.forget(rd)
		}
	case i.Is(0xffe0ffe0, 0xaa0003e0): // MOV between registers
		t.move(rd, i.Reg(16))
	case flow == disasm.Call:
		t.call(target)
	case flow == disasm.Jump:
		t.branch(target)
		t.leave()
	case flow == disasm.IndirectJump, flow == disasm.Exit:
		t.leave()
	case flow == disasm.Branch:
		t.branch(target)
	case i.Is(0x0a000000, 0x08000000):
		t.memoryARM64(i)
	default:
		t.forget(rd)
	}
}

// memoryARM64 follows an instruction of the load and store group.
func (t *tracker) memoryARM64(i disasm.ARM64) {
	rt, rn := i.Reg(0), i.Reg(5)
	size := uint64(1) << i.Bits(30, 2)
	vector, reads := i.Bits(26, 1) == 1, i.Bits(22, 2) != 0
	if vector {
		size, reads = size<<(4*i.Bits(23, 1)), i.Bits(22, 1) == 1
	}
	switch {
	case i.Is(0x3b000000, 0x39000000): // LDR, STR with a scaled offset
		t.transferARM64(rt, rn, i.Bits(10, 12)*size, size, reads, vector)
	case i.Is(0x3b200c00, 0x38000000): // LDUR, STUR
		t.transferARM64(rt, rn, i.Signed(12, 9), size, reads, vector)
	case i.Is(0x3b800000, 0x29000000): // LDP, STP
		size, reads = 4<<i.Bits(31, 1), i.Bits(22, 1) == 1
		if vector {
			size = 4 << i.Bits(30, 2)
		}
		first, second := rt, i.Reg(10)
		a, b := i.Signed(15, 7)*size, (i.Signed(15, 7)+1)*size
		if first == rn { // Loading over the base register must come last.
			first, second, a, b = second, first, b, a
		}
		t.transferARM64(first, rn, a, size, reads, vector)
		t.transferARM64(second, rn, b, size, reads, vector)
	case i.Is(0x3f000000, 0x08000000): // LDAR, STLR, their exclusive forms, and CAS
		t.transferARM64(rt, rn, 0, size, i.Bits(21, 2) == 2, false)
		t.forget(i.Reg(16))
	case i.Is(0x3f200c00, 0x38200000): // LDADD, SWP and the other atomic updates
		t.transferARM64(rt, rn, 0, size, false, false)
		t.forget(rt)
	default: // Indexed, or changes its base register.
		t.forget(rt)
		t.forget(rn)
	}
}

func (t *tracker) transferARM64(rt, rn place, offset, size uint64, reads, vector bool) {
	base, fixed := t.held[rn]
	switch nilCheck := size == 1 && rt == 27; {
	case !fixed, reads && nilCheck:
	case reads:
		t.access(base+offset, loads, int(size))
	default:
		t.access(base+offset, stores, int(size))
	}
	spill := rn == disasm.SPARM64 && int64(offset) >= 0
	switch {
	case vector:
	case spill && reads:
		t.move(rt, disasm.Slot(int64(offset)))
	case spill:
		t.move(disasm.Slot(int64(offset)), rt)
	case reads:
		t.forget(rt)
	}
}
