package agent

import (
	"syscall"
	"time"
)

func readClock() *counters {
	var created, exited, kernel, user syscall.Filetime
	self, err := syscall.GetCurrentProcess()
	if err != nil || syscall.GetProcessTimes(self, &created, &exited, &kernel, &user) != nil {
		return nil
	}
	// Filetime.Nanoseconds takes it for a date; these count units of 100 ns.
	seconds := func(t syscall.Filetime) float64 {
		return float64(uint64(t.HighDateTime)<<32|uint64(t.LowDateTime)) / 1e7
	}
	return &counters{Time: time.Now(), CPUSeconds: seconds(user) + seconds(kernel), SystemSeconds: seconds(kernel)}
}
