package demo

import (
	"syscall"
	"time"
)

// settleTime is how long a device takes to answer.
const settleTime = 500 * time.Millisecond

func threadGrowth(fixed bool) error {
	every(10*time.Millisecond, func() {
		for device := range uint64(4) {
			go readDevice(device, fixed)
		}
	})
	return nil
}

func readDevice(device uint64, polite bool) {
	if polite {
		time.Sleep(settleTime)
	} else {
		wait := syscall.NsecToTimespec(int64(settleTime))
		_ = syscall.Nanosleep(&wait, nil) // the fault: waits in the kernel, and keeps a thread meanwhile
	}
	result.Add(digest(device, 50_000))
}
