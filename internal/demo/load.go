package demo

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// every calls step at each tick, in a goroutine of its own, for as long as the process lives.
func every(tick time.Duration, step func()) {
	go func() {
		for range time.Tick(tick) {
			step()
		}
	}()
}

// result takes values that the compiler would otherwise find unused.
var result atomic.Uint64

// digest stands for a program's real work. A round takes about two nanoseconds.
func digest(seed uint64, rounds int) uint64 {
	x := seed | 1
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

// scratch is the folder of the running case's files, if it has any.
var scratch string

func scratchFile(name string, content []byte) (string, error) {
	var err error
	if scratch, err = os.MkdirTemp("", "gowhy-demo-"); err != nil {
		return "", err
	}
	path := filepath.Join(scratch, name)
	return path, os.WriteFile(path, content, 0o600)
}

func removeScratch() {
	if scratch != "" {
		_ = os.RemoveAll(scratch)
	}
}
