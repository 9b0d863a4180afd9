// This program is a TCP chat gateway. Each connection has a reader and a writer
// joined by a mailbox. Some clients stay; others say one thing and leave.
//
// Fault: when a client leaves, its mailbox is marked closed but the writer is
// not woken, so it waits on the condition variable for good.
package main

import (
	"bufio"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type mailbox struct {
	mu     sync.Mutex
	ready  sync.Cond
	queue  []string
	closed bool
}

func (m *mailbox) post(line string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue = append(m.queue, line)
	m.ready.Signal()
}

func (m *mailbox) take() (lines []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.queue) == 0 && !m.closed {
		m.ready.Wait() // want goroutine-leak
	}
	lines, m.queue = m.queue, nil
	return lines
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if *fixed {
		m.ready.Broadcast()
	}
}

func (m *mailbox) deliver(w io.Writer) {
	for lines := m.take(); lines != nil; lines = m.take() {
		for _, line := range lines {
			_, _ = io.WriteString(w, line+"\n")
		}
	}
}

func attend(c net.Conn) {
	defer c.Close()
	m := new(mailbox)
	m.ready.L = &m.mu
	defer m.close()
	go m.deliver(c) // want goroutine-leak
	for in := bufio.NewScanner(c); in.Scan(); {
		m.post("ack " + in.Text())
	}
}

func visit(addr string, stay time.Duration) {
	c, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer c.Close()
	_, _ = io.WriteString(c, "hello\n")
	_, _ = bufio.NewReaderSize(c, 64).ReadString('\n')
	time.Sleep(stay)
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	go func() {
		for {
			go attend(host.Must(ln.Accept()))
		}
	}()
	for range 100 {
		go visit(ln.Addr().String(), 24*time.Hour)
	}
	for tick := time.Tick(12 * time.Millisecond); ctx.Err() == nil; <-tick {
		go visit(ln.Addr().String(), 30*time.Millisecond)
	}
}
