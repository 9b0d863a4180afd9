//go:build unix

package tui

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

var endingSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

func notifyContinued(continued chan<- os.Signal) { signal.Notify(continued, syscall.SIGCONT) }

// signalDelay is long enough for another thread to take a signal.
const signalDelay = 100 * time.Millisecond

// stopJob does what the terminal would do for Ctrl-Z if it were not raw, and returns when the job goes on.
// Where no shell could continue it, the kernel drops the signal.
func stopJob(continued <-chan os.Signal) {
	_ = syscall.Kill(0, syscall.SIGTSTP)
	time.Sleep(signalDelay)
	select {
	case <-continued:
	case <-time.After(signalDelay):
	}
}
