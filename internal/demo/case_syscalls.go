package demo

import (
	"os"
	"time"
)

// A limiter admits requests according to a file that an operator can edit.
type limiter struct {
	path   string
	maxAge time.Duration
	limits []byte
	loaded time.Time
}

func syscallChurn(fixed bool) error {
	path, err := scratchFile("limits", []byte("default 100\n"))
	if err != nil {
		return err
	}
	l := &limiter{path: path}
	if fixed {
		l.maxAge = time.Second
	}
	every(5*time.Millisecond, func() {
		now := time.Now()
		for request := range uint64(125) {
			l.admit(now, request)
		}
	})
	return nil
}

func (l *limiter) admit(now time.Time, request uint64) {
	if now.Sub(l.loaded) >= l.maxAge {
		limits, err := os.ReadFile(l.path) // the fault: the same file, for every request
		if err == nil {
			l.limits, l.loaded = limits, now
		}
	}
	result.Add(digest(request+uint64(len(l.limits)), 800))
}
