// This program is a TCP echo service with two clients that run flat out, each
// needing one reply before it can form its next request.
//
// It has no fault: nearly all its CPU goes on small reads and writes, but each
// is a whole message that the other side is waiting for, so none can be batched.
package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const messageSize = 64

func serve(conn net.Conn) {
	defer conn.Close()
	buf := make([]byte, 4096)
	for {
		n, err := conn.Read(buf)
		if err != nil {
			return
		}
		if _, err := conn.Write(buf[:n]); err != nil {
			return
		}
	}
}

func ping(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	msg := make([]byte, messageSize)
	for ctx.Err() == nil {
		binary.BigEndian.PutUint64(msg, binary.BigEndian.Uint64(msg)+1)
		host.Must(conn.Write(msg))
		host.Must(io.ReadFull(conn, msg))
	}
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	defer ln.Close()
	for range 2 {
		go ping(ctx, host.Must(net.Dial("tcp", ln.Addr().String())))
		go serve(host.Must(ln.Accept()))
	}
	<-ctx.Done()
}
