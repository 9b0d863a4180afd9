package demo

import (
	"runtime"
	"time"
)

// idleProcs is a light agent that was given every CPU of a large host. Each timer that
// fires wakes a thread, which searches all the other Ps for work and parks again.
func idleProcs(fixed bool) error {
	runtime.GOMAXPROCS(192)
	if fixed {
		runtime.GOMAXPROCS(1)
	}
	for device := range uint64(64) {
		go watchDevice(device)
	}
	return nil
}

func watchDevice(device uint64) {
	for {
		time.Sleep(time.Millisecond + time.Duration(device)*17*time.Microsecond)
		result.Add(digest(device, 300))
	}
}
