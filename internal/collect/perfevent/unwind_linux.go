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

// stackBytes holds the frames from the assembly of a hash up to the user's call. The bytes are not kept.
const stackBytes = 1024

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
	// callsPush says that a call leaves its return address on the stack, just above the callee's frame.
	callsPush bool
}

var architectures = map[string]architecture{
	"amd64": {1<<6 | 1<<7, func(top *stackTop, size int) (uint64, bool) {
		bp, sp := top.registers[0], top.registers[1]
		// A frame that is set up has BP just below the return address.
		if size < 0 || size+8 > len(top.bytes) || size > 0 && bp == sp+uint64(size)-8 {
			return 0, false
		}
		return binary.LittleEndian.Uint64(top.bytes[size:]), true
	}, true},
	"arm64": {1 << 30, func(top *stackTop, size int) (uint64, bool) { return top.registers[0], size == 0 }, false},
}

// mend corrects a chain that the kernel made by following frame pointers. Such a chain skips
// the caller of a leaf without a frame, as every system call stub is, and runs on into
// nonsense where C or assembly has used the register for something else.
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
			chain = chain[:i]
			break
		}
	}
	if a.callsPush && top.valid && !code.IsRoot(chain[len(chain)-1]-1) {
		if unwound := unwind(code, chain[0], top.bytes); len(unwound) > len(chain) {
			return unwound
		}
	}
	return chain
}

// unwind follows the sizes of Go's frames from pc, as far as the copied bytes of the stack reach.
func unwind(code Code, pc uint64, stack []byte) []uint64 {
	chain := []uint64{pc}
	for {
		size, ok := code.FrameSize(pc)
		if !ok || size < 0 || size+8 > len(stack) {
			return chain
		}
		caller := binary.LittleEndian.Uint64(stack[size:])
		if !code.IsCode(caller) {
			return chain
		}
		chain = append(chain, caller)
		stack = stack[size+8:]
		pc = caller - 1 // within the call
		if code.IsRoot(pc) {
			return chain
		}
	}
}
