package demo

import (
	"os"
	"time"
)

// earlierUploads stands for the hours that the service has been running.
const earlierUploads = 25_000

func tickerLeak(fixed bool) error {
	// This gives the timers of a module whose go.mod names a Go before 1.23.
	// The runtime reads the variable again whenever the program sets it.
	if err := os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",asynctimerchan=1"); err != nil {
		return err
	}
	for range earlierUploads {
		upload(1, fixed)
	}
	every(5*time.Millisecond, func() { upload(10, fixed) })
	return nil
}

// upload stores a file block by block, and reports its progress now and then.
func upload(blocks uint64, tidy bool) {
	progress := time.NewTicker(25 * time.Millisecond) // the fault: never stopped
	if tidy {
		defer progress.Stop()
	}
	for block := range blocks {
		sum := digest(block, 2000)
		select {
		case <-progress.C:
			result.Add(sum)
		default:
		}
	}
}
