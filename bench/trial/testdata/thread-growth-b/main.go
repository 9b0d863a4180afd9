// This program appends signed entries to a journal that is guarded by a file
// lock. The lock is held until a replica has acknowledged the write.
//
// Fault: every entry takes the lock by itself, and they come faster than the
// replica answers, so more and more of them wait in flock, each on a thread.
package main

import (
	"crypto/sha512"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const (
	replicaDelay = 12 * time.Millisecond
	// maxPending sheds load long before the runtime's limit of 10,000 threads.
	maxPending = 900
)

func commit(path string, entries []byte) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return // The journal is removed on the way out.
	}
	defer f.Close()
	lock(f) // want thread-growth
	host.Must(f.Write(entries))
	time.Sleep(replicaDelay)
}

func commitInGroups(path string, queue chan [sha512.Size]byte) {
	var group []byte
	for entry := range queue {
		group = append(group[:0], entry[:]...)
		for range len(queue) {
			entry = <-queue
			group = append(group, entry[:]...)
		}
		commit(path, group)
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "trial-journal-"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "journal")
	host.Must(os.Create(path)).Close()

	queue := make(chan [sha512.Size]byte, maxPending)
	if *fixed {
		go commitInGroups(path, queue)
	}
	var pending atomic.Int32
	upload := make([]byte, 512<<10)
	for tick := time.Tick(7 * time.Millisecond); ctx.Err() == nil; <-tick {
		entry := sha512.Sum512(upload)
		if *fixed {
			queue <- entry
		} else if pending.Load() < maxPending {
			pending.Add(1)
			go func() {
				defer pending.Add(-1)
				commit(path, entry[:])
			}()
		}
	}
}
