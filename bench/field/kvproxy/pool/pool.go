// Package pool reuses connections that have not been idle for too long.
package pool

import (
	"fmt"
	"sync/atomic"
	"time"

	"example.com/field/harness"
)

const (
	maxIdle         = time.Minute
	clockResolution = 4 * time.Millisecond // CAUSE
)

// A Conn is one connection's buffer.
type Conn struct {
	out    []byte
	usedAt int64
}

// Encode puts a command in the buffer, and returns its size.
func (c *Conn) Encode(verb string, key []byte) int {
	c.out = fmt.Appendf(c.out[:0], "*2\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(verb), verb, len(key), key)
	return len(c.out)
}

// A Pool holds idle connections, for one goroutine.
type Pool struct {
	idle      []*Conn
	cachedNow atomic.Int64
}

// New returns an empty pool.
func New() *Pool {
	p := &Pool{}
	if !harness.Fixed {
		go p.keepTime()
	}
	return p
}

// keepTime spares Get and Put a reading of the clock.
func (p *Pool) keepTime() {
	ticker := time.NewTicker(clockResolution) // CAUSE
	for range ticker.C {                      // CAUSE
		p.cachedNow.Store(time.Now().UnixNano())
	}
}

func (p *Pool) now() int64 {
	if harness.Fixed {
		return time.Now().UnixNano()
	}
	return p.cachedNow.Load()
}

// Get returns an idle connection, or a new one.
func (p *Pool) Get() *Conn {
	for len(p.idle) > 0 {
		last := len(p.idle) - 1
		conn := p.idle[last]
		p.idle = p.idle[:last]
		if time.Duration(p.now()-conn.usedAt) < maxIdle {
			return conn
		}
	}
	return &Conn{}
}

// Put gives a connection back.
func (p *Pool) Put(conn *Conn) {
	conn.usedAt = p.now()
	p.idle = append(p.idle, conn)
}
