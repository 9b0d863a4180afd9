// This program scrubs a volume: four times a second it reads every block of a
// file and recomputes the block's digest.
//
// Fault: there are 256 workers, to hide the disk's latency, but the file is
// cached and the work is hashing, so they mostly wait for a processor.
package main

import (
	"crypto/rand"
	"crypto/sha512"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

const (
	blockSize = 128 << 10
	blocks    = 384
)

type scrubber struct {
	volume  *os.File
	jobs    chan int
	pass    sync.WaitGroup
	digests [blocks][sha512.Size]byte
}

func (s *scrubber) work() { // want too-many-workers
	buf := make([]byte, blockSize)
	for n := range s.jobs {
		host.Must(s.volume.ReadAt(buf, int64(n)*blockSize))
		s.digests[n] = sha512.Sum512(buf)
		s.pass.Done()
	}
}

func main() {
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "scrub"))
	defer os.RemoveAll(dir)
	s := &scrubber{jobs: make(chan int, blocks)}
	s.volume = host.Must(os.Create(filepath.Join(dir, "volume")))
	defer s.volume.Close()
	block := make([]byte, blockSize)
	rand.Read(block)
	for range blocks {
		host.Must(s.volume.Write(block))
	}

	workers := 256
	if *fixed {
		workers = runtime.GOMAXPROCS(0)
	}
	for range workers {
		go s.work() // want too-many-workers
	}
	poll := time.NewTicker(250 * time.Millisecond)
	for ; ctx.Err() == nil; <-poll.C {
		s.pass.Add(blocks)
		for n := range blocks {
			s.jobs <- n
		}
		s.pass.Wait()
	}
}
