// Package disasm reads the amd64 and arm64 code that Go's compiler writes, as far as is needed
// to follow its jumps and its values. It gives both architectures one form.
package disasm

import "debug/elf"

// A Place is a register or a slot of the frame. Integer registers have their own numbers.
type Place int64

const (
	// Nowhere stands for an operand that is absent, constant, or in memory outside the frame.
	Nowhere Place = -1
	// FirstArg is the register of a call's first argument or receiver: AX on amd64, R0 on arm64.
	FirstArg Place = 0
	// firstVector is where the vector registers begin.
	firstVector Place = 32
	// Registers is where the slots begin.
	Registers Place = 64
)

// Slot returns the place at an offset, which is not negative, from the stack pointer.
func Slot(offset int64) Place { return Registers + Place(offset) }

// An Op says what an instruction does.
type Op uint8

// The kinds of instruction. Those from Jump on end a basic block.
const (
	Other        Op = iota // anything else, such as an atomic update: its effects are unknown
	Nop                    // padding, or the mark of a statement or an inlined call
	Copy                   // sets To to From[0], as spills and reloads do
	Constant               // sets To to Value
	Patch                  // sets the bits of Value in To, as arm64 builds a wide constant
	Address                // sets To to an address: Value, or 0 for one in the frame
	Compute                // arithmetic, a comparison or a load: sets To, if it is a place, from From
	Store                  // a plain write to memory that is not a slot
	Call                   // of Value; 0 if it is indirect
	Jump                   // to Value
	Branch                 // to Value, or on to the next instruction
	IndirectJump           // through a table
	Exit                   // a return or a trap
)

// An Inst is one instruction.
type Inst struct {
	PC    uint64
	Op    Op
	Value uint64
	To    Place
	From  [3]Place
}

func newInst(pc uint64) Inst {
	return Inst{PC: pc, To: Nowhere, From: [3]Place{Nowhere, Nowhere, Nowhere}}
}

// Decode returns the instructions of the function at entry, or nil if one of them cannot be decoded.
func Decode(machine elf.Machine, code []byte, entry uint64) []Inst {
	if machine == elf.EM_AARCH64 {
		return decodeARM64(code, entry)
	}
	return decodeAMD64(code, entry)
}

// LongestCall is the most bytes that a direct call takes.
const LongestCall = 5

// ScanCalls reports everything in code that looks like a direct call, without decoding the rest.
// On amd64 some of these are the middle of other instructions. The code is at addr.
func ScanCalls(machine elf.Machine, code []byte, addr uint64, found func(pc, callee uint64)) {
	if machine == elf.EM_AARCH64 {
		scanCallsARM64(code, addr, found)
	} else {
		scanCallsAMD64(code, addr, found)
	}
}
