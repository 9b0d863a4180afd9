package server

import (
	"net"
	"sync"
)

// A limitedListener leaves clients in the kernel's queue while too many are connected.
type limitedListener struct {
	*net.TCPListener
	places    chan struct{}
	closed    chan struct{}
	closeOnce sync.Once
}

func limitConnections(l *net.TCPListener, most int) net.Listener {
	return &limitedListener{TCPListener: l, places: make(chan struct{}, most), closed: make(chan struct{})}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.places <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	leave := sync.OnceFunc(func() { <-l.places })
	conn, err := l.AcceptTCP()
	if err != nil {
		leave()
		return nil, err
	}
	return &countedConn{conn, leave}, nil
}

func (l *limitedListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.TCPListener.Close()
}

// A countedConn keeps the TCP connection's CloseWrite, without which a client that is refused
// while it still sends gets a reset in place of the reason.
type countedConn struct {
	*net.TCPConn
	leave func()
}

func (c *countedConn) Close() error {
	defer c.leave()
	return c.TCPConn.Close()
}
