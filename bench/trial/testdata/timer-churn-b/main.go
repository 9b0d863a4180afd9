// This program is a line-based TCP service that digests each command, with a
// few pipelining clients. A watchdog hangs up on a command that takes too long.
//
// Fault: a finished command disarms its watchdog with a flag and never stops
// the timer, so every watchdog fires.
package main

import (
	"bufio"
	"bytes"
	"crypto/sha512"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const pipelined = 500

var fixed = host.FixedFlag()

func guard(c io.Closer, limit time.Duration) (finish func()) {
	var finished atomic.Bool
	hangUp := func() {
		if !finished.Load() {
			c.Close()
		}
	}
	t := time.AfterFunc(limit, hangUp) // want timer-churn
	if *fixed {
		return func() { t.Stop() }
	}
	return func() { finished.Store(true) }
}

func converse(c net.Conn) {
	defer c.Close()
	r, w := bufio.NewReaderSize(c, 32<<10), bufio.NewWriterSize(c, 32<<10)
	var sum [sha512.Size]byte
	for {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return
		}
		finish := guard(c, 1500*time.Millisecond)
		sum = sha512.Sum512(line)
		for range 4 {
			sum = sha512.Sum512(sum[:])
		}
		_, _ = w.Write(sum[:16])
		finish()
		if r.Buffered() == 0 && w.Flush() != nil {
			return
		}
	}
}

func client(addr string) {
	c := host.Must(net.Dial("tcp", addr))
	defer c.Close()
	commands := bytes.Repeat([]byte("DERIVE tenant-42/orders/2291\n"), pipelined)
	replies := make([]byte, 16*pipelined)
	for range time.Tick(20 * time.Millisecond) {
		if _, err := c.Write(commands); err != nil {
			return
		}
		if _, err := io.ReadFull(c, replies); err != nil {
			return
		}
	}
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	for range 3 {
		go client(ln.Addr().String())
		go converse(host.Must(ln.Accept()))
		time.Sleep(7 * time.Millisecond)
	}
	<-ctx.Done()
}
