package demo

import (
	"syscall"
	"time"
)

// longSyscalls is healthy as far as the rules go, but its CPU is in calls that span
// many kernel ticks, which Go's own profile counts as one sample each.
func longSyscalls(bool) error {
	every(250*time.Millisecond, prepareArena)
	return nil
}

// prepareArena maps a job's working memory with every page faulted in beforehand.
func prepareArena() {
	const arenaBytes = 256 << 20
	arena, err := syscall.Mmap(-1, 0, arenaBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
	if err == nil {
		arena[0] = byte(digest(1, 1000))
		_ = syscall.Munmap(arena)
	}
}
