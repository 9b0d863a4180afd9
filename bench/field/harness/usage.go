package harness

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

// printUsage prints what the process has done, used and still holds, to compare a program with its twin.
func printUsage() {
	elapsed := time.Since(began)
	var usage syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	cores := float64(usage.Utime.Nano()+usage.Stime.Nano()) / float64(elapsed)
	rate := float64(pacedCalls.Load()) / elapsed.Seconds()
	goroutines := runtime.NumGoroutine()
	files, _ := os.ReadDir("/proc/self/fd") // none where there is no /proc

	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Fprintf(os.Stderr, "end: cores=%.3f paced=%.0f/s peak-rss=%dMB live=%dMB goroutines=%d fds=%d\n",
		cores, rate, usage.Maxrss>>10, memory.HeapAlloc>>20, goroutines, len(files))
}
