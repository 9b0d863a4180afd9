// Command syscalls measures what counting adds to a system call, in the target and in a bystander.
//
//	sudo go run ./bench/syscalls
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gowhy/gowhy/bench/internal/measure"
	"github.com/gowhy/gowhy/internal/collect/syscalls"
)

const rounds, calls = 15, 500_000

func main() {
	runtime.LockOSThread()
	idle, err := os.StartProcess("/bin/sleep", []string{"sleep", "60"}, &os.ProcAttr{Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}})
	if err != nil {
		log.Fatal(err)
	}
	var alone, bystander, target []float64
	for range rounds {
		alone = append(alone, nanosPerCall())
		bystander = append(bystander, whileCounting(idle.Pid))
		target = append(target, whileCounting(os.Getpid()))
	}
	base := measure.Median(alone)
	fmt.Printf("getppid, not counting:  %4.0f ns\n", base)
	fmt.Printf("in another process:     %+4.0f ns (x%.2f)\n", measure.Median(bystander)-base, measure.Median(bystander)/base)
	fmt.Printf("in the counted process: %+4.0f ns (x%.2f)\n", measure.Median(target)-base, measure.Median(target)/base)
}

func whileCounting(pid int) float64 {
	counter, err := syscalls.Start(pid)
	if err != nil {
		log.Fatal(err)
	}
	defer counter.Close()
	return nanosPerCall()
}

// nanosPerCall times the cheapest system call by the thread's CPU clock, which other loads do not move.
func nanosPerCall() float64 {
	start := threadCPU()
	for range calls {
		unix.Getppid()
	}
	return float64(threadCPU()-start) / calls
}

func threadCPU() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		log.Fatal(err)
	}
	return time.Duration(now.Nano())
}
