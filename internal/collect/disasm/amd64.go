package disasm

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

func decodeAMD64(code []byte, entry uint64) []Inst {
	const meanLength = 4
	insts := make([]Inst, 0, len(code)/meanLength)
	for at := 0; at < len(code); {
		inst := newInst(entry + uint64(at))
		length := VEXLength(code[at:])
		if length == 0 {
			raw, err := x86asm.Decode(code[at:], 64)
			if err != nil || raw.Op == 0 {
				return nil
			}
			length = raw.Len
			inst.describeAMD64(&raw)
		}
		insts = append(insts, inst)
		at += length
	}
	return insts
}

func (inst *Inst) describeAMD64(raw *x86asm.Inst) {
	next := inst.PC + uint64(raw.Len)
	rel, direct := raw.Args[0].(x86asm.Rel)
	if direct {
		inst.Op = Branch
		inst.Value = next + uint64(rel)
	}
	switch raw.Op {
	case x86asm.CALL:
		inst.Op = Call
	case x86asm.JMP:
		inst.Op = IndirectJump
		if direct {
			inst.Op = Jump
		}
	case x86asm.RET, x86asm.INT, x86asm.UD2:
		inst.Op = Exit
	case x86asm.NOP, x86asm.PAUSE:
		inst.Op = Nop
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.UCOMISD, x86asm.UCOMISS:
		inst.Op = Compute
		inst.readAMD64(raw.Args[0], raw.Args[1])
	case x86asm.LEA:
		inst.addressAMD64(raw, next)
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVSD_XMM, x86asm.MOVSS, x86asm.MOVUPS:
		inst.moveAMD64(raw)
	case x86asm.SETE, x86asm.SETNE, x86asm.SETL, x86asm.SETLE, x86asm.SETG, x86asm.SETGE, x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE:
		inst.computeAMD64(raw.Args[0])
	case x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.XORPS, x86asm.SHL, x86asm.SHR, x86asm.SAR:
		inst.arithmeticAMD64(raw)
	}
}

func (inst *Inst) addressAMD64(raw *x86asm.Inst, next uint64) {
	mem, _ := raw.Args[1].(x86asm.Mem)
	inst.To = operandAMD64(raw.Args[0])
	switch {
	case mem.Base == x86asm.RIP:
		inst.Op = Address
		inst.Value = next + uint64(int32(mem.Disp)) // The decoder does not extend the sign of 32 bits.
	case mem.Base == x86asm.RSP && mem.Index == 0:
		inst.Op = Address
	default:
		inst.computeAMD64(raw.Args[0], mem)
	}
}

func (inst *Inst) moveAMD64(raw *x86asm.Inst) {
	inst.To = operandAMD64(raw.Args[0])
	from := operandAMD64(raw.Args[1])
	imm, isImm := raw.Args[1].(x86asm.Imm)
	switch {
	case inst.To == Nowhere:
		inst.Op = Store
	case isImm:
		inst.Op = Constant
		inst.Value = uint64(imm)
		if raw.DataSize == 32 {
			inst.Value = uint64(uint32(imm))
		}
	case from != Nowhere:
		inst.Op = Copy
		inst.From[0] = from
	default:
		inst.computeAMD64(raw.Args[0], raw.Args[1])
	}
}

func (inst *Inst) arithmeticAMD64(raw *x86asm.Inst) {
	to, from := raw.Args[0], raw.Args[1]
	if clears := (raw.Op == x86asm.XOR || raw.Op == x86asm.XORPS) && to == from; clears {
		inst.Op = Constant
		inst.To = operandAMD64(to)
		return
	}
	inst.computeAMD64(to, to, from)
}

// computeAMD64 describes an instruction that sets one operand from others. One that sets memory stays Other.
func (inst *Inst) computeAMD64(to x86asm.Arg, from ...x86asm.Arg) {
	inst.To = operandAMD64(to)
	if inst.To == Nowhere {
		return
	}
	inst.Op = Compute
	inst.readAMD64(from...)
}

// readAMD64 notes the places that two operands read. At most one of them is in memory.
func (inst *Inst) readAMD64(from ...x86asm.Arg) {
	read := inst.From[:0]
	for _, arg := range from {
		place := operandAMD64(arg)
		if mem, ok := arg.(x86asm.Mem); ok && place == Nowhere {
			read = append(read, registerAMD64(mem.Base), registerAMD64(mem.Index))
		} else {
			read = append(read, place)
		}
	}
}

// operandAMD64 is PlaceAMD64 with the vector registers.
func operandAMD64(arg x86asm.Arg) Place {
	if reg, ok := arg.(x86asm.Reg); ok && reg >= x86asm.X0 && reg <= x86asm.X15 {
		return firstVector + Place(reg-x86asm.X0)
	}
	if place, ok := PlaceAMD64(arg); ok {
		return place
	}
	return Nowhere
}

// PlaceAMD64 names the integer register or the frame slot that an operand is, or is a part of.
func PlaceAMD64(arg x86asm.Arg) (Place, bool) {
	switch arg := arg.(type) {
	case x86asm.Mem:
		offset := int32(arg.Disp)
		return Slot(int64(offset)), arg.Base == x86asm.RSP && arg.Index == 0 && offset >= 0
	case x86asm.Reg:
		place := registerAMD64(arg)
		return place, place != Nowhere
	}
	return Nowhere, false
}

func registerAMD64(reg x86asm.Reg) Place {
	switch {
	case reg >= x86asm.AL && reg <= x86asm.BL:
		return Place(reg - x86asm.AL)
	case reg >= x86asm.AH && reg <= x86asm.R15B:
		return Place(reg - x86asm.AH)
	case reg >= x86asm.AX && reg <= x86asm.R15: // 16 registers at each of three widths
		return Place(reg-x86asm.AX) % 16
	}
	return Nowhere
}

func scanCallsAMD64(code []byte, addr uint64, found func(pc, callee uint64)) {
	const opcode, length = 0xe8, 5
	for at := 0; ; at++ {
		skipped := bytes.IndexByte(code[at:], opcode)
		at += skipped
		if skipped < 0 || at+length > len(code) {
			return
		}
		pc := addr + uint64(at)
		offset := int32(binary.LittleEndian.Uint32(code[at+1:]))
		found(pc, pc+length+uint64(offset))
	}
}

// VEXLength returns the length of an instruction with a VEX prefix, or 0 for any other.
// GOAMD64=v3 has the compiler use these for shifts and bit counts, and x86asm misreads most of them.
func VEXLength(code []byte) int {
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
