package main

import (
	"crypto/sha256"
	"math/bits"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const (
	roleVariable = "TRIAL_ROLE"
	schedIdle    = 5 // SCHED_IDLE in sched(7)
)

// takeRole returns only in the mixer, once that is pinned to one CPU.
func takeRole() {
	// Affinity, policy and the parent-death signal all belong to one thread.
	runtime.LockOSThread()
	switch os.Getenv(roleVariable) {
	case "mixer":
		runtime.UnlockOSThread()
		return
	case "idle-batch":
		var priority int32
		check(syscall.RawSyscall(syscall.SYS_SCHED_SETSCHEDULER, 0, schedIdle, uintptr(unsafe.Pointer(&priority))))
		fallthrough
	case "batch":
		for sum := [sha256.Size]byte{}; ; {
			sum = sha256.Sum256(sum[:])
		}
	}
	var allowed, one [128]uint64
	check(syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY, 0, unsafe.Sizeof(allowed), uintptr(unsafe.Pointer(&allowed))))
	word := slices.IndexFunc(allowed[:], func(w uint64) bool { return w != 0 })
	one[word] = 1 << (bits.Len64(allowed[word]) - 1)
	check(syscall.RawSyscall(syscall.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(one), uintptr(unsafe.Pointer(&one))))
	// As under taskset, every thread of the new image inherits the mask.
	panic(syscall.Exec(host.Must(os.Executable()), os.Args, append(os.Environ(), roleVariable+"=mixer")))
}

// startBatchJob starts a process that computes without end and dies with this
// one. An idle job runs only while nothing else wants the CPU.
func startBatchJob(idle bool) (stop func()) {
	role := "batch"
	if idle {
		role = "idle-batch"
	}
	job := exec.Command(host.Must(os.Executable()))
	job.Env = append(os.Environ(), roleVariable+"="+role)
	job.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := job.Start(); err != nil {
		panic(err)
	}
	// No Wait: on a busy CPU an idle job can take seconds to get its turn to die.
	return func() { _ = job.Process.Kill() }
}

func check(_, _ uintptr, errno syscall.Errno) {
	if errno != 0 {
		panic(errno)
	}
}
