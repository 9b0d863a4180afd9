// This program fetches prices from a cache server, which it also runs, over a
// plain TCP protocol.
//
// Fault: the client dials for each lookup and hangs up after the answer.
package main

import (
	"crypto/sha512"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const valueSize = 8 << 10

var (
	fixed  = host.FixedFlag()
	values = make([]byte, 1<<16+valueSize)
)

func serve(conn net.Conn) {
	defer conn.Close()
	var key [2]byte
	for {
		if _, err := io.ReadFull(conn, key[:]); err != nil {
			return
		}
		if _, err := conn.Write(values[binary.BigEndian.Uint16(key[:]):][:valueSize]); err != nil {
			return
		}
	}
}

type client struct {
	addr   string
	conn   net.Conn
	buf    [valueSize]byte
	digest [sha512.Size]byte
}

func (c *client) connect() {
	c.conn = host.Must(net.Dial("tcp", c.addr)) // want connection-churn
	// Without this, sockets in TIME_WAIT would use up the machine's ports.
	_ = c.conn.(*net.TCPConn).SetLinger(0)
}

func (c *client) lookUp(key uint16) {
	if !*fixed {
		c.connect() // want connection-churn
		defer c.conn.Close()
	}
	host.Must(c.conn.Write(binary.BigEndian.AppendUint16(c.buf[:0], key)))
	host.Must(io.ReadFull(c.conn, c.buf[:]))
	c.digest = sha512.Sum512(c.buf[:])
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	go func() {
		for {
			go serve(host.Must(ln.Accept()))
		}
	}()
	c := &client{addr: ln.Addr().String()}
	if *fixed {
		c.connect()
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 15 {
			c.lookUp(uint16(rand.Uint32()))
		}
	}
}
