//go:build !linux

package monitor

import (
	"fmt"
	"runtime"
	"time"
)

func runCommand(*config) (int, error) {
	return exitFailed, fmt.Errorf("watching a command needs Linux, and this is %s", runtime.GOOS)
}

func schedulerTick() time.Duration { return statTick }
