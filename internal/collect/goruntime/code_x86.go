package goruntime

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/gowhy/gowhy/internal/collect/disasm"
)

// The registers that some instructions write without naming them.
const ax, dx place = 0, 2

// usesAMD64 lists the fixed addresses that the function at entry refers to.
// It gives nothing for a function with an instruction that it cannot decode.
func usesAMD64(code []byte, entry, receiver uint64) []use {
	t := newTracker(receiver)
	for at := 0; at < len(code); {
		t.reach(entry + uint64(at))
		if n := disasm.VEXLength(code[at:]); n > 0 {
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

	to, hasTo := disasm.PlaceAMD64(inst.Args[0])
	from, hasFrom := disasm.PlaceAMD64(inst.Args[1])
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
	reg, isReg := disasm.PlaceAMD64(mem.Base)
	base, known := t.held[reg]
	return base + disp, isReg && known
}
