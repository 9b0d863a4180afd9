package demo

import (
	"bufio"
	"io"
	"log"
	"time"
)

// slowDisk takes a millisecond for a write of any size.
type slowDisk struct{}

func (slowDisk) Write(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return len(p), nil
}

func lockContention(fixed bool) error {
	var disk io.Writer = slowDisk{}
	if fixed {
		disk = bufio.NewWriterSize(disk, 64<<10)
	}
	access := log.New(disk, "", log.LstdFlags)
	for client := range uint64(24) {
		every(20*time.Millisecond, func() { serveOrder(access, client) })
	}
	return nil
}

func serveOrder(access *log.Logger, client uint64) {
	order := digest(client, 20_000)
	access.Printf("client=%d order=%x", client, order) // the fault: one lock, held across the write
}
