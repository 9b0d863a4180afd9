package disasm

import "encoding/binary"

// SPARM64 is the number of the stack pointer as a base register. As a value, it is the zero register.
const SPARM64 Place = 31

// An ARM64 is an encoded instruction. Encodings are matched directly,
// because arm64asm does not export the offsets of memory operands.
type ARM64 uint32

// Is reports whether the bits under a mask have a pattern.
func (i ARM64) Is(mask, pattern ARM64) bool { return i&mask == pattern }

// Bits returns n bits, from bit low upwards.
func (i ARM64) Bits(low, n int) uint64 { return uint64(i) >> low & (1<<n - 1) }

// Signed is Bits with the sign extended.
func (i ARM64) Signed(low, n int) uint64 { return uint64(int64(i) << (64 - low - n) >> (64 - n)) }

// Reg returns the register whose number begins at bit low.
func (i ARM64) Reg(low int) Place { return Place(i.Bits(low, 5)) }

// Flow returns what an instruction at pc does to the flow of control, and its target. Most give Other.
func (i ARM64) Flow(pc uint64) (op Op, target uint64) {
	switch {
	case i.Is(0xfc000000, 0x94000000): // BL
		return Call, pc + i.Signed(0, 26)<<2
	case i.Is(0xfffffc1f, 0xd63f0000): // BLR
		return Call, 0
	case i.Is(0xfc000000, 0x14000000): // B
		return Jump, pc + i.Signed(0, 26)<<2
	case i.Is(0xfffffc1f, 0xd61f0000): // BR
		return IndirectJump, 0
	case i.Is(0xfffffc1f, 0xd65f0000), i.Is(0xffe0001f, 0xd4200000), i == 0: // RET, BRK, UDF
		return Exit, 0
	case i.Is(0xff000010, 0x54000000), i.Is(0x7e000000, 0x34000000): // B.cond, CBZ, CBNZ
		return Branch, pc + i.Signed(5, 19)<<2
	case i.Is(0x7e000000, 0x36000000): // TBZ, TBNZ
		return Branch, pc + i.Signed(5, 14)<<2
	}
	return Other, 0
}

// Relative returns the address that ADRP or ADR at pc computes. An external linker may shorten the first to the second.
func (i ARM64) Relative(pc uint64) (addr uint64, ok bool) {
	offset := i.Signed(5, 19)<<2 | i.Bits(29, 2)
	if isPage := i.Bits(31, 1) == 1; isPage {
		pc &^= 0xfff
		offset <<= 12
	}
	return pc + offset, i.Is(0x1f000000, 0x10000000)
}

// value returns a register that is read or written as a value.
func (i ARM64) value(low int) Place {
	if i.Reg(low) == SPARM64 {
		return Nowhere
	}
	return i.Reg(low)
}

func decodeARM64(code []byte, entry uint64) []Inst {
	insts := make([]Inst, 0, len(code)/4)
	var previous ARM64
	for at := 0; at+4 <= len(code); at += 4 {
		i := ARM64(binary.LittleEndian.Uint32(code[at:]))
		inst := newInst(entry + uint64(at))
		inst.Op, inst.Value = i.Flow(inst.PC)
		page, afterPage := previous.Relative(inst.PC - 4)
		afterExclusiveStore := previous.Is(0x3fe00000, 0x08000000)
		switch {
		case inst.Op == Branch && afterExclusiveStore:
			inst.Op = Other // The retry is a part of one atomic operation, and no loop of the program.
		case i.Is(0x7c000000, 0x34000000): // CBZ, CBNZ, TBZ and TBNZ test a register
			inst.From[0] = i.value(0)
		case inst.Op != Other:
		case afterPage && i.Is(0xffc00000, 0x91000000) && i.Reg(5) == previous.Reg(0): // ADD completes ADRP
			inst.Op = Address
			inst.To = i.value(0)
			inst.Value = page + i.Bits(10, 12)
		case i.Is(0x0a000000, 0x08000000):
			inst.memoryARM64(i)
		default:
			inst.computeARM64(i)
		}
		insts = append(insts, inst)
		previous = i
	}
	return insts
}

func (inst *Inst) computeARM64(i ARM64) {
	inst.To = i.value(0)
	addr, isRelative := i.Relative(inst.PC)
	wide := i.Bits(5, 16) << (16 * i.Bits(21, 2))
	switch {
	case i.Is(0xfffff01f, 0xd503201f): // NOP and other hints
		inst.Op = Nop
	case isRelative:
		inst.Op = Address
		inst.Value = addr
	case i.Is(0x7f800000, 0x52800000): // MOVZ
		inst.Op = Constant
		inst.Value = wide
	case i.Is(0x7f800000, 0x12800000): // MOVN
		inst.Op = Constant
		inst.Value = ^wide
	case i.Is(0x7f800000, 0x72800000): // MOVK
		inst.Op = Patch
		inst.Value = wide
		inst.From[0] = inst.To
	case i.Is(0x7fe0ffe0, 0x2a0003e0): // MOV between registers
		inst.Op = Copy
		inst.From[0] = i.value(16)
	case i.Is(0x7f8003e0, 0x320003e0): // MOV of a bit pattern, whose value is not worked out
		inst.Op = Copy
	case i.Is(0xff8003e0, 0x910003e0): // ADD to the stack pointer
		inst.Op = Address
	case i.Is(0x7f800000, 0x33000000), i.Is(0x1f800000, 0x13800000): // BFM and EXTR stay Other
	case i.Is(0x1c000000, 0x10000000): // arithmetic with an immediate
		inst.Op = Compute
		inst.From[0] = i.value(5)
	case i.Is(0x1fe00000, 0x1a400000): // CCMP has flags in place of a result
		inst.Op = Compute
		inst.To = Nowhere
	case i.Is(0x1f000000, 0x1b000000): // multiply and add
		inst.Op = Compute
		inst.From = [3]Place{i.value(5), i.value(16), i.value(10)}
	case i.Is(0x0e000000, 0x0a000000): // arithmetic between registers
		inst.Op = Compute
		inst.From = [3]Place{i.value(5), i.value(16), Nowhere}
	}
}

// memoryARM64 describes an instruction of the load and store group.
func (inst *Inst) memoryARM64(i ARM64) {
	register, base := i.value(0), i.Reg(5)
	size := i.Bits(30, 2)
	loads := i.Bits(22, 2) != 0
	isPair := i.Is(0x3a000000, 0x28000000)
	isVector := i.Bits(26, 1) == 1
	if isVector {
		register = firstVector + i.Reg(0)
		size += 4 * i.Bits(23, 1)
	}
	if isVector || isPair {
		loads = i.Bits(22, 1) == 1
	}
	isScaled := i.Is(0x3b000000, 0x39000000)
	isIndexed := i.Is(0x3b200c00, 0x38200800)
	isUnscaled := i.Is(0x3b200000, 0x38000000)
	movesBase := isUnscaled && i.Bits(10, 2) != 0
	isAcquire := i.Is(0x3ffffc00, 0x08dffc00)
	slot := Slot(int64(i.Bits(10, 12) << size))
	switch {
	case isScaled && base == SPARM64 && loads:
		inst.Op = Copy
		inst.To = register
		inst.From[0] = slot
	case isScaled && base == SPARM64:
		inst.Op = Copy
		inst.To = slot
		inst.From[0] = register
	case !loads && (isScaled || isIndexed || isUnscaled || isPair):
		inst.Op = Store
	case isScaled, isIndexed, isAcquire, isUnscaled && !movesBase:
		inst.Op = Compute
		inst.To = register
		inst.From[0] = base
		if isIndexed {
			inst.From[1] = i.value(16)
		}
	}
}

func scanCallsARM64(code []byte, addr uint64, found func(pc, callee uint64)) {
	for at := 0; at+4 <= len(code); at += 4 {
		i := ARM64(binary.LittleEndian.Uint32(code[at:]))
		if i.Is(0xfc000000, 0x94000000) { // BL
			pc := addr + uint64(at)
			_, callee := i.Flow(pc)
			found(pc, callee)
		}
	}
}
