package perfevent

import (
	"encoding/binary"
	"slices"
)

// Code tells what is at an address of the process.
type Code interface {
	// IsCode reports whether the address is in an executable mapping.
	IsCode(address uint64) bool
	// FrameSize returns how far the Go function at pc has moved the stack pointer by then, if that is known.
	FrameSize(pc uint64) (bytes int, ok bool)
	// IsRoot reports whether the function at pc is the last on its stack, whatever its frame pointer says.
	IsRoot(pc uint64) bool
}

// stackBytes reaches the return address of a function that has not yet set up its frame. The bytes are not kept.
const stackBytes = 64

// A stackTop is the user-space registers of a sample, in the order of their bits, and the bytes at its stack pointer.
type stackTop struct {
	valid     bool
	registers [3]uint64
	bytes     []byte
}

// An architecture knows where the caller of a leaf function is while the leaf has no frame.
type architecture struct {
	registers uint64 // a mask of the kernel's perf_regs numbers
	caller    func(top *stackTop, frameSize int) (address uint64, ok bool)
}

var architectures = map[string]architecture{
	"amd64": {1<<6 | 1<<7, func(top *stackTop, size int) (uint64, bool) {
		bp, sp := top.registers[0], top.registers[1]
		// A frame that is set up has BP just below the return address.
		if size < 0 || size+8 > len(top.bytes) || size > 0 && bp == sp+uint64(size)-8 {
			return 0, false
		}
		return binary.LittleEndian.Uint64(top.bytes[size:]), true
	}},
	"arm64": {1 << 30, func(top *stackTop, size int) (uint64, bool) { return top.registers[0], size == 0 }},
}

// mend corrects a chain that the kernel made by following frame pointers. Such a chain skips
// the caller of a leaf without a frame, as every system call stub is, and runs on into
// nonsense where C code has used the register for something else.
func (a architecture) mend(code Code, chain []uint64, top *stackTop) []uint64 {
	if len(chain) == 0 {
		return nil
	}
	if size, ok := code.FrameSize(chain[0]); ok && top.valid {
		if caller, ok := a.caller(top, size); ok {
			chain = slices.Insert(chain, 1, caller)
		}
	}
	for i := 1; i < len(chain); i++ {
		// A return address can be the first byte after its function.
		if code.IsRoot(chain[i-1]-uint64(min(i-1, 1))) || !code.IsCode(chain[i]) {
			return chain[:i]
		}
	}
	return chain
}
