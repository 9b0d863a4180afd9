package syscalls

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// The programs keep the target's state in the kernel, so that a process that is later given its pid is never
// counted, however late gowhy hears of the exit. Such a process starts with a main thread, so a system call
// from a main thread after the target's has exited gives it away. The only other way to get a new main thread
// is an exec by another thread, and the kernel reports that before the thread's next call.
const (
	stateRunning int32 = iota
	stateLeaderGone
	stateReplaced
)

// Places on the programs' stack. The first two are the kernel's struct bpf_pidns_info.
const (
	stackTID = -8
	stackPID = -4
	stackKey = -12
)

const (
	labelCount  = "count"
	labelLookup = "lookup"
	labelDone   = "done"
)

// A probe is a program and the raw tracepoint that runs it.
type probe struct {
	tracepoint string
	code       asm.Instructions
}

// probes returns the programs in the order to attach them: counting starts last.
func probes(t *target, counts, state *ebpf.Map) []probe {
	return []probe{
		{"sched_process_exec", forTarget(t, state,
			asm.JNE.Imm(asm.R8, stateLeaderGone, labelDone),
			asm.StoreImm(asm.R7, 0, int64(stateRunning), asm.Word),
		)},
		{"sched_process_exit", forTarget(t, state,
			asm.JNE.Imm(asm.R9, t.innerPID, labelDone),
			asm.StoreImm(asm.R7, 0, int64(stateLeaderGone), asm.Word),
		)},
		{"sys_enter", forTarget(t, state,
			asm.JEq.Imm(asm.R8, stateRunning, labelCount),
			asm.JNE.Imm(asm.R9, t.innerPID, labelCount),
			asm.StoreImm(asm.R7, 0, int64(stateReplaced), asm.Word),
			asm.Ja.Label(labelDone),

			// The tracepoint's arguments are the registers and the call's number.
			asm.LoadMem(asm.R1, asm.R6, 8, asm.DWord).WithSymbol(labelCount),
			asm.JLT.Imm(asm.R1, numbers, labelLookup),
			asm.Mov.Imm(asm.R1, numbers),
			asm.StoreMem(asm.RFP, stackKey, asm.R1, asm.Word).WithSymbol(labelLookup),
			asm.LoadMapPtr(asm.R1, counts.FD()),
			asm.Mov.Reg(asm.R2, asm.RFP),
			asm.Add.Imm(asm.R2, stackKey),
			asm.FnMapLookupElem.Call(),
			asm.JEq.Imm(asm.R0, 0, labelDone),
			asm.Mov.Imm(asm.R1, 1),
			asm.StoreXAdd(asm.R0, asm.R1, asm.DWord),
		)},
	}
}

// forTarget makes a program that runs body only in the target's threads, with the tracepoint's
// arguments in R6, the address of the state in R7, the state in R8 and the thread's id in R9.
func forTarget(t *target, state *ebpf.Map, body ...asm.Instruction) asm.Instructions {
	return slices.Concat(asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.LoadImm(asm.R1, int64(t.nsDevice), asm.DWord),
		asm.LoadImm(asm.R2, int64(t.nsIno), asm.DWord),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, stackTID),
		asm.Mov.Imm(asm.R4, -stackTID),
		asm.FnGetNsCurrentPidTgid.Call(), // fails for a thread of any other namespace, even a nested one
		asm.JNE.Imm(asm.R0, 0, labelDone),
		asm.LoadMem(asm.R1, asm.RFP, stackPID, asm.Word),
		asm.JNE.Imm(asm.R1, t.innerPID, labelDone),
		asm.LoadMapValue(asm.R7, state.FD(), 0),
		asm.LoadMem(asm.R8, asm.R7, 0, asm.Word),
		asm.JEq.Imm(asm.R8, stateReplaced, labelDone),
		asm.LoadMem(asm.R9, asm.RFP, stackTID, asm.Word),
	}, body, asm.Instructions{
		asm.Mov.Imm(asm.R0, 0).WithSymbol(labelDone),
		asm.Return(),
	})
}
