// This program keeps a pool of TCP connections to a key-value backend. The pool
// opens quickly at first, then more slowly, and stops at 600 connections.
//
// It has no fault: goroutines and memory rise for about four seconds and level
// off, and the many parked goroutines are idle connections.
package main

import (
	"bufio"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const poolSize, querySize = 600, 1024

func backend(ln net.Listener) {
	for {
		c := host.Must(ln.Accept())
		go func() {
			defer c.Close()
			r, query := bufio.NewReaderSize(c, 8192), make([]byte, querySize)
			for {
				if _, err := io.ReadFull(r, query); err != nil {
					return
				}
				sum := sha256.Sum256(query)
				if _, err := c.Write(sum[:]); err != nil {
					return
				}
			}
		}()
	}
}

type pool struct {
	addr string
	idle chan net.Conn
}

// warm opens a share of the missing connections at each step.
func (p *pool) warm() {
	for open := 0; open < poolSize; time.Sleep(100 * time.Millisecond) {
		for range (poolSize-open)/10 + 1 {
			p.idle <- host.Must(net.Dial("tcp", p.addr))
			open++
		}
	}
}

func (p *pool) query(request, reply []byte) error {
	c := <-p.idle
	defer func() { p.idle <- c }()
	_ = c.SetDeadline(time.Now().Add(10 * time.Second))
	if _, err := c.Write(request); err != nil {
		return err
	}
	_, err := io.ReadFull(c, reply)
	return err
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	go backend(ln)
	p := &pool{addr: ln.Addr().String(), idle: make(chan net.Conn, poolSize)}
	go p.warm()
	for range 16 {
		go func() {
			request, reply := make([]byte, querySize), make([]byte, sha256.Size)
			for p.query(request, reply) == nil {
				time.Sleep(rand.N(50 * time.Millisecond))
			}
		}()
	}
	<-ctx.Done()
}
