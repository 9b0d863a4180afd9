// This program reads frames from 16 devices, here pipes, that allow only
// blocking reads.
//
// It has no fault: the readers are nearly always in a system call, but there
// are 16 of them and never more, and each call brings a whole frame.
package main

import (
	"crypto/sha512"
	"os"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const frameSize = 60 << 10

func readFrames(device *os.File) {
	device.Fd() // Puts it in blocking mode.
	digest := sha512.New()
	frame := make([]byte, frameSize)
	for {
		n, err := device.Read(frame)
		if err != nil {
			return
		}
		digest.Write(frame[:n])
	}
}

func main() {
	ctx := host.Start()
	feeds := make([]*os.File, 16)
	for i := range feeds {
		r, w, err := os.Pipe()
		if err != nil {
			panic(err)
		}
		feeds[i] = w
		go readFrames(r)
	}
	frame := make([]byte, frameSize)
	for tick := time.Tick(12 * time.Millisecond); ctx.Err() == nil; <-tick {
		for _, feed := range feeds {
			host.Must(feed.Write(frame))
		}
	}
}
