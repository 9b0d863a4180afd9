package monitor

import (
	"time"

	"golang.org/x/sys/unix"
)

// schedulerTick returns 1/HZ, which is the resolution of the coarse clocks.
func schedulerTick() time.Duration {
	var ts unix.Timespec
	if unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &ts) != nil {
		return statTick
	}
	return time.Duration(ts.Nano())
}
