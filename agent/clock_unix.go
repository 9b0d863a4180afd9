//go:build unix

package agent

import (
	"runtime"
	"syscall"
	"time"
)

func readClock() *counters {
	var u syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &u) != nil {
		return nil
	}
	user, system := time.Duration(u.Utime.Nano()), time.Duration(u.Stime.Nano())
	c := &counters{Time: time.Now(), CPUSeconds: (user + system).Seconds(), SystemSeconds: system.Seconds()}
	// Other kernels draw the line between the two kinds elsewhere.
	if runtime.GOOS == "linux" {
		c.Switches = &switches{uint64(u.Nvcsw), uint64(u.Nivcsw)}
	}
	return c
}
