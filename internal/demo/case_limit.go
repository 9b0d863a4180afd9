package demo

import (
	"runtime/debug"
	"time"
)

// An entry is one node of an index that the GC must walk at every cycle.
type entry struct {
	next *entry
	_    [15]uint64
}

var (
	index  *entry
	answer []byte
)

func memoryLimitThrash(fixed bool) error {
	for range 500_000 { // 64 MB
		index = &entry{next: index}
	}
	limit := int64(72 << 20)
	if fixed {
		limit = 256 << 20
	}
	debug.SetMemoryLimit(limit)
	every(5*time.Millisecond, func() {
		for query := range uint64(50) {
			answer = make([]byte, 4<<10)
			answer[0] = byte(digest(query, 14_000))
		}
	})
	return nil
}
