package perfevent

import (
	"encoding/binary"
	"maps"
	"math/bits"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxStacks bounds memory. Beyond it, a new stack keeps only its innermost frames.
	maxStacks, shortStack = 200_000, 4
	// ownerLapse is how long a thread's event may be silent before its id is taken to be another thread's.
	ownerLapse = time.Second
	// The kernel puts these markers into a call chain, before the addresses of each kind.
	contextKernel, contextUser, contextLowest = 1<<64 - 128, 1<<64 - 512, 1<<64 - 4095
)

// A Result is the samples, by stack.
type Result struct {
	Stacks []Stack
	Lost   uint64 // samples that found their ring full
}

// A Stack is the addresses of a sample from the leaf to the root, the kernel's before the
// process's. The first of each is where it was; the others are return addresses.
type Stack struct {
	Addresses []uint64
	Count     int64
}

// A tally adds up records.
type tally struct {
	pid    int
	code   Code
	arch   architecture
	counts map[string]int64
	lost   uint64
	owners map[seat]owner

	stack []uint64
	key   []byte
}

// A seat is a thread on a CPU, and its owner the one event whose samples count for it.
type (
	seat  struct{ tid, cpu uint32 }
	owner struct{ event, heard uint64 }
)

func newTally(pid int, code Code) tally {
	return tally{pid: pid, code: code, arch: architectures[runtime.GOARCH], counts: map[string]int64{}, owners: map[seat]owner{}}
}

// fields reads a record's body. Past its end, it yields zeros.
type fields []byte

func (f *fields) take(n uint64) []byte {
	taken := (*f)[:min(n, uint64(len(*f)))]
	*f = (*f)[len(taken):]
	return taken
}

func (f *fields) word() uint64 {
	if b := f.take(8); len(b) == 8 {
		return binary.NativeEndian.Uint64(b)
	}
	return 0
}

func (t *tally) record(cpu int, kind uint32, body fields) {
	switch kind {
	case unix.PERF_RECORD_LOST:
		body.word() // the event
		t.lost += body.word()
	case unix.PERF_RECORD_SAMPLE:
		ids := body.take(8)
		// On a kernel without inherit_thread, child processes are sampled too.
		if len(ids) < 8 || int(binary.NativeEndian.Uint32(ids)) != t.pid {
			return
		}
		at, now, event := seat{binary.NativeEndian.Uint32(ids[4:]), uint32(cpu)}, body.word(), body.word()
		if o, taken := t.owners[at]; taken && o.event != event && now-o.heard < uint64(ownerLapse) {
			return
		}
		if len(t.owners) >= maxStacks {
			clear(t.owners)
		}
		t.owners[at] = owner{event, now}
		t.count(t.addresses(body))
	}
}

// addresses reads the rest of a sample: its call chain, registers and the top of its stack.
func (t *tally) addresses(body fields) []uint64 {
	stack, userAt, context := t.stack[:0], 0, uint64(0)
	for chain := fields(body.take(8 * min(body.word(), 1<<16))); len(chain) >= 8; {
		switch address := chain.word(); {
		case address >= contextLowest:
			context = address
		case context == contextKernel:
			stack = append(stack, address)
			userAt = len(stack)
		case context == contextUser:
			stack = append(stack, address)
		}
	}
	var top stackTop
	if body.word() == unix.PERF_SAMPLE_REGS_ABI_64 {
		for i := range bits.OnesCount64(t.arch.registers) {
			top.registers[i] = body.word()
		}
		top.bytes = body.take(body.word())
		top.bytes = top.bytes[:min(uint64(len(top.bytes)), body.word())]
		top.valid = true
	}
	t.stack = append(stack[:userAt], t.arch.mend(t.code, stack[userAt:], &top)...)
	return t.stack
}

func (t *tally) count(stack []uint64) {
	t.key = t.key[:0]
	for _, address := range stack {
		t.key = binary.NativeEndian.AppendUint64(t.key, address)
	}
	if len(t.counts) >= maxStacks && t.counts[string(t.key)] == 0 {
		t.key = t.key[:min(len(t.key), 8*shortStack)]
	}
	t.counts[string(t.key)]++
}

func (t *tally) result() Result {
	r := Result{Lost: t.lost}
	for _, key := range slices.Sorted(maps.Keys(t.counts)) {
		s := Stack{Count: t.counts[key]}
		for f := fields(key); len(f) > 0; {
			s.Addresses = append(s.Addresses, f.word())
		}
		r.Stacks = append(r.Stacks, s)
	}
	return r
}
