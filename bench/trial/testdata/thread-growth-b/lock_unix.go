//go:build unix

package main

import (
	"os"
	"syscall"
)

// lock takes the file's lock, which closing the file gives up.
func lock(f *os.File) {
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil { // want thread-growth
		panic(err)
	}
}
