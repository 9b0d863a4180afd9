package main

import (
	"bufio"
	"net"
	"time"

	"golang.org/x/sync/singleflight"

	"example.com/field/harness"
)

const dialTimeout = 3 * time.Second

// A dialer lets callers share a dial that is under way.
type dialer struct{ flights singleflight.Group }

type greeting struct{ address, banner string }

func (d *dialer) banner(address string) (string, error) {
	key, _, err := net.SplitHostPort(address) // CAUSE
	if err != nil {
		return "", err
	}
	if harness.Fixed {
		key = address
	}
	first, err, _ := d.flights.Do(key, func() (any, error) { return handshake(address) }) // CAUSE
	if err != nil {
		return "", err
	}
	g := first.(greeting)
	if g.address != address { // the host is up, but that was another port
		g, err = handshake(address)
	}
	return g.banner, err
}

func handshake(address string) (greeting, error) {
	conn, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return greeting{}, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return greeting{}, err
	}
	banner, err := bufio.NewReader(conn).ReadString('\n')
	return greeting{address: address, banner: banner}, err
}
