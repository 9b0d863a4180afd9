package goruntime

import "encoding/binary"

// spARM64 is the number of the stack pointer as a base register. As a value, it is the zero register.
const spARM64 place = 31

// usesARM64 lists the fixed addresses that the function at entry refers to.
// It matches encodings directly, because arm64asm does not export the offsets of memory operands.
func usesARM64(code []byte, entry, receiver uint64) []use {
	t := newTracker(receiver)
	for at := 0; at+4 <= len(code); at += 4 {
		pc := entry + uint64(at)
		t.reach(pc)
		t.stepARM64(instARM64(binary.LittleEndian.Uint32(code[at:])), pc)
	}
	return t.uses
}

type instARM64 uint32

func (i instARM64) is(mask, pattern instARM64) bool { return i&mask == pattern }
func (i instARM64) bits(low, n int) uint64          { return uint64(i) >> low & (1<<n - 1) }
func (i instARM64) signed(low, n int) uint64        { return uint64(int64(i) << (64 - low - n) >> (64 - n)) }
func (i instARM64) reg(low int) place               { return place(i.bits(low, 5)) }

func (t *tracker) stepARM64(i instARM64, pc uint64) {
	rd, rn := i.reg(0), i.reg(5)
	switch {
	case i.is(0x9f000000, 0x90000000): // ADRP
		t.held[rd] = pc&^0xfff + (i.signed(5, 19)<<2|i.bits(29, 2))<<12
	case i.is(0x9f000000, 0x10000000): // ADR, to which an external linker may shorten ADRP
		t.held[rd] = pc + (i.signed(5, 19)<<2 | i.bits(29, 2))
	case i.is(0xff800000, 0x91000000): // ADD of an immediate
		if base, ok := t.held[rn]; ok {
			t.point(rd, base+i.bits(10, 12)<<(12*i.bits(22, 1)))
		} else {
			t.forget(rd)
		}
	case i.is(0xffe0ffe0, 0xaa0003e0): // MOV between registers
		t.move(rd, i.reg(16))
	case i.is(0xfc000000, 0x94000000): // BL
		t.call(pc + i.signed(0, 26)<<2)
	case i.is(0xfffffc1f, 0xd63f0000): // BLR
		t.call(0)
	case i.is(0xfc000000, 0x14000000): // B
		t.branch(pc + i.signed(0, 26)<<2)
		t.leave()
	case i.is(0xff9ffc1f, 0xd61f0000): // BR, RET
		t.leave()
	case i.is(0xff000010, 0x54000000), i.is(0x7e000000, 0x34000000): // B.cond, CBZ, CBNZ
		t.branch(pc + i.signed(5, 19)<<2)
	case i.is(0x7e000000, 0x36000000): // TBZ, TBNZ
		t.branch(pc + i.signed(5, 14)<<2)
	case i.is(0x0a000000, 0x08000000):
		t.memoryARM64(i)
	default:
		t.forget(rd)
	}
}

// memoryARM64 follows an instruction of the load and store group.
func (t *tracker) memoryARM64(i instARM64) {
	rt, rn := i.reg(0), i.reg(5)
	size := uint64(1) << i.bits(30, 2)
	vector, reads := i.bits(26, 1) == 1, i.bits(22, 2) != 0
	if vector {
		size, reads = size<<(4*i.bits(23, 1)), i.bits(22, 1) == 1
	}
	switch {
	case i.is(0x3b000000, 0x39000000): // LDR, STR with a scaled offset
		t.transferARM64(rt, rn, i.bits(10, 12)*size, size, reads, vector)
	case i.is(0x3b200c00, 0x38000000): // LDUR, STUR
		t.transferARM64(rt, rn, i.signed(12, 9), size, reads, vector)
	case i.is(0x3b800000, 0x29000000): // LDP, STP
		size, reads = 4<<i.bits(31, 1), i.bits(22, 1) == 1
		if vector {
			size = 4 << i.bits(30, 2)
		}
		first, second := rt, i.reg(10)
		a, b := i.signed(15, 7)*size, (i.signed(15, 7)+1)*size
		if first == rn { // Loading over the base register must come last.
			first, second, a, b = second, first, b, a
		}
		t.transferARM64(first, rn, a, size, reads, vector)
		t.transferARM64(second, rn, b, size, reads, vector)
	case i.is(0x3f000000, 0x08000000): // LDAR, STLR, their exclusive forms, and CAS
		t.transferARM64(rt, rn, 0, size, i.bits(21, 2) == 2, false)
		t.forget(i.reg(16))
	case i.is(0x3f200c00, 0x38200000): // LDADD, SWP and the other atomic updates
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
	spill := rn == spARM64 && int64(offset) >= 0
	switch {
	case vector:
	case spill && reads:
		t.move(rt, slot(int64(offset)))
	case spill:
		t.move(slot(int64(offset)), rt)
	case reads:
		t.forget(rt)
	}
}
