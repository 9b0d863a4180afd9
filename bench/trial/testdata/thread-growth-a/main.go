// This program collects the output of 600 jobs through pipes and keeps a digest
// of each.
//
// Fault: it labels each pipe with File.Fd, which puts the pipe in blocking
// mode, so every reader that waits holds a thread of its own.
package main

import (
	"crypto/sha512"
	"os"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type job struct {
	output     *os.File
	descriptor uintptr
}

func attach(output *os.File) *job {
	j := &job{output: output}
	if *fixed {
		_ = host.Must(output.SyscallConn()).Control(func(fd uintptr) { j.descriptor = fd })
	} else {
		j.descriptor = output.Fd() // want thread-growth
	}
	return j
}

func (j *job) collect() {
	digest := sha512.New()
	buf := make([]byte, 48<<10)
	for {
		n, err := j.output.Read(buf) // want thread-growth
		if err != nil {
			return
		}
		digest.Write(buf[:n])
	}
}

func main() {
	ctx := host.Start()
	inputs := make([]*os.File, 600)
	for i := range inputs {
		r, w, err := os.Pipe()
		if err != nil {
			panic(err)
		}
		inputs[i] = w
		go attach(r).collect()
	}
	block, next := make([]byte, 48<<10), 0
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 12 {
			host.Must(inputs[next%len(inputs)].Write(block))
			next++
		}
	}
}
