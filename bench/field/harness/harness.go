// Package harness is what the field programs share: the command line, the pprof endpoint,
// pacing, child processes and the end of the run.
//
// A program calls Start first, sets its work going, and calls Run last.
package harness

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	// Fixed reports whether to run the mended twin. Start sets it.
	Fixed bool

	// Sink takes results, so that the compiler cannot drop the work behind them.
	Sink atomic.Int64

	lifetime = flag.Duration("for", 40*time.Second, "exit after this long")
	began    = time.Now()
	ending   atomic.Bool

	cleanups struct {
		sync.Mutex
		funcs []func()
	}
)

// Start parses the command line, and arranges for the process to clean up and exit after -for,
// or on SIGTERM or an interrupt. In a child process it runs that child's role and does not return.
func Start(roles ...Role) {
	flag.BoolVar(&Fixed, "fixed", false, "run the mended twin")
	flag.Parse()
	if *roleName != "" {
		runChild(roles)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case <-stop:
		case <-time.After(*lifetime):
		}
		printUsage()
		exit(0)
	}()
}

// Ready prints the program's first line: "ready URL", or "ready -" in a build without pprof.
// Only a program whose main goroutine has work of its own calls it; others call Run.
func Ready() {
	fmt.Println("ready", servePprof())
}

// Run calls Ready and blocks until the process exits.
func Run() {
	Ready()
	select {}
}

// Ending reports whether the process has begun to clean up, so that errors are to be expected.
func Ending() bool { return ending.Load() }

// AtExit registers a function to run before the process exits. The last registered runs first.
// It stands in for a defer in main, which never returns.
func AtExit(cleanup func()) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.funcs = append(cleanups.funcs, cleanup)
}

// TempDir makes a folder that is removed when the process exits.
func TempDir() string {
	dir := Must(os.MkdirTemp("", "field-"))
	AtExit(func() {
		// The program still runs, and a file that it adds meanwhile makes RemoveAll fail.
		const attempts = 10
		for range attempts {
			if os.RemoveAll(dir) == nil {
				return
			}
		}
	})
	return dir
}

// Must returns v, or ends the process as Check does.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check cleans up and exits with status 1 if err is not nil.
func Check(err error) {
	if err == nil {
		return
	}
	if !Ending() {
		log.Print(err)
	}
	exit(1)
}

// exit runs the clean-ups and ends the process. Later callers block, so the first decides the status.
func exit(status int) {
	if ending.Swap(true) {
		select {}
	}
	cleanups.Lock()
	funcs := slices.Clone(cleanups.funcs)
	cleanups.Unlock()
	for _, cleanup := range slices.Backward(funcs) {
		cleanup()
	}
	os.Exit(status)
}
