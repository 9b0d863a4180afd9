//go:build !linux

package syscalls

import "errors"

var errNeedsLinux = errors.New("counting system calls needs Linux")

// A Counter counts the system calls of one process. It needs Linux.
type Counter struct{}

// Start fails on this system.
func Start(int) (*Counter, error) { return nil, errNeedsLinux }

// Exited is never closed on this system.
func (*Counter) Exited() <-chan struct{} { return nil }

// Counts fails on this system.
func (*Counter) Counts() (map[string]uint64, error) { return nil, errNeedsLinux }

// Stop fails on this system.
func (*Counter) Stop() (*Report, error) { return nil, errNeedsLinux }

// Close does nothing on this system.
func (*Counter) Close() error { return nil }
