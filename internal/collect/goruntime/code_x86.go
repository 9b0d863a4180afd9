package goruntime

import "golang.org/x/arch/x86/x86asm"

// The registers that some instructions write without naming them.
const ax, dx place = 0, 2

// usesAMD64 lists the fixed addresses that the function at entry refers to.
// It gives nothing for a function with an instruction that it cannot decode.
func usesAMD64(code []byte, entry, receiver uint64) []use {
	t := newTracker(receiver)
	for at := 0; at < len(code); {
		t.reach(entry + uint64(at))
		if n := vexLength(code[at:]); n > 0 {
			t.forgetRegisters()
			at += n
			continue
		}
		inst, err := x86asm.Decode(code[at:], 64)
		if err != nil {
			return nil
		}
		at += inst.Len
		t.stepAMD64(inst, entry+uint64(at))
	}
	return t.uses
}

func (t *tracker) stepAMD64(inst x86asm.Inst, next uint64) {
	rel, jumps := inst.Args[0].(x86asm.Rel)
	target := next + uint64(rel)
	switch {
	case inst.Op == x86asm.CALL:
		t.call(target)
		return
	case inst.Op == x86asm.RET, inst.Op == x86asm.JMP:
		if jumps {
			t.branch(target)
		}
		t.leave()
		return
	case jumps:
		t.branch(target)
		return
	case inst.Op == x86asm.NOP:
		return
	}

	to, hasTo := placeAMD64(inst.Args[0])
	from, hasFrom := placeAMD64(inst.Args[1])
	compares := inst.Op == x86asm.CMP || inst.Op == x86asm.TEST || inst.Op == x86asm.BT
	for i, arg := range inst.Args {
		addr, ok := t.addressAMD64(arg, next)
		switch {
		case !ok:
		case inst.Op == x86asm.LEA && hasTo:
			t.point(to, addr)
			return
		case inst.Op == x86asm.TEST && inst.MemBytes == 1 && hasFrom:
			// The compiler's nil check.
		case i == 0 && !compares, inst.Op == x86asm.XCHG:
			t.access(addr, stores, inst.MemBytes)
		default:
			t.access(addr, loads, inst.MemBytes)
		}
	}

	imm, hasImm := inst.Args[1].(x86asm.Imm)
	base, hasBase := t.held[to]
	switch inst.Op {
	case x86asm.XCHG, x86asm.XADD:
		if hasFrom {
			t.forget(from)
		}
	case x86asm.CMPXCHG:
		t.forget(ax)
	case x86asm.MUL, x86asm.IMUL, x86asm.DIV, x86asm.IDIV, x86asm.CQO, x86asm.CDQ:
		if inst.Args[1] == nil {
			t.forget(ax)
			t.forget(dx)
		}
	}
	switch {
	case !hasTo || compares:
	case inst.Op == x86asm.MOV && hasFrom && inst.DataSize == 64:
		t.move(to, from)
	case inst.Op == x86asm.ADD && hasImm && hasBase:
		t.point(to, base+uint64(imm))
	case inst.Op == x86asm.SUB && hasImm && hasBase: // The compiler adds 128 by subtracting -128.
		t.point(to, base-uint64(imm))
	default:
		t.forget(to)
	}
}

// addressAMD64 evaluates a memory operand, if its address is fixed.
func (t *tracker) addressAMD64(arg x86asm.Arg, next uint64) (uint64, bool) {
	mem, ok := arg.(x86asm.Mem)
	if !ok || mem.Index != 0 || mem.Segment != 0 {
		return 0, false
	}
	disp := uint64(int32(mem.Disp)) // The decoder does not extend the sign of 32 bits.
	if mem.Base == x86asm.RIP {
		return next + disp, true
	}
	reg, isReg := placeAMD64(mem.Base)
	base, known := t.held[reg]
	return base + disp, isReg && known
}

// placeAMD64 names the integer register or the frame slot that an operand is, or is a part of.
func placeAMD64(arg x86asm.Arg) (place, bool) {
	switch arg := arg.(type) {
	case x86asm.Mem:
		offset := int32(arg.Disp)
		return slot(int64(offset)), arg.Base == x86asm.RSP && arg.Index == 0 && offset >= 0
	case x86asm.Reg:
		switch {
		case arg >= x86asm.AL && arg <= x86asm.BL:
			return place(arg - x86asm.AL), true
		case arg >= x86asm.AH && arg <= x86asm.R15B:
			return place(arg - x86asm.AH), true
		case arg >= x86asm.AX && arg <= x86asm.R15: // 16 registers at each of three widths
			return place(arg-x86asm.AX) % 16, true
		}
	}
	return 0, false
}

// vexLength returns the length of an instruction with a VEX prefix, or 0 for any other.
// GOAMD64=v3 has the compiler use these for shifts and bit counts, and x86asm misreads most of them.
func vexLength(code []byte) int {
	const longest = 11
	var b [longest]byte
	copy(b[:], code)
	var n, immediate int
	switch b[0] {
	case 0xc5:
		n = 3
	case 0xc4:
		n = 4
		if opcodeMap := b[1] & 0x1f; opcodeMap == 3 {
			immediate = 1
		}
	default:
		return 0
	}
	if vzeroupper := b[0] == 0xc5 && b[2] == 0x77; vzeroupper {
		return n
	}
	mod, rm := b[n]>>6, b[n]&7
	n++
	if hasSIB := mod != 3 && rm == 4; hasSIB {
		rm = b[n] & 7
		n++
	}
	switch {
	case mod == 1:
		n++
	case mod == 2, mod == 0 && rm == 5:
		n += 4
	}
	return n + immediate
}
