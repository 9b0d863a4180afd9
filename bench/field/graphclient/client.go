package main

import (
	"github.com/gorilla/websocket"

	"example.com/field/harness"
)

type query struct {
	ID     int
	Script string
}

type result struct {
	ID       int
	Vertices []int
}

type client struct {
	conn     *websocket.Conn
	requests chan query
}

func dial(address string) *client {
	var dialer websocket.Dialer
	conn, resp, err := dialer.Dial("ws://"+address, nil)
	harness.Check(err)
	resp.Body.Close()
	c := &client{conn: conn, requests: make(chan query, 16)}
	go c.writeWorker()
	go c.readWorker()
	return c
}

func (c *client) writeWorker() {
	if harness.Fixed {
		for q := range c.requests {
			harness.Check(c.conn.WriteJSON(q))
		}
		return
	}
	for { // CAUSE
		select { // CAUSE
		case q := <-c.requests: // CAUSE
			harness.Check(c.conn.WriteJSON(q))
		default: //nolint:staticcheck // The empty default is the fault. // CAUSE
		}
	}
}

func (c *client) readWorker() {
	for {
		var r result
		harness.Check(c.conn.ReadJSON(&r))
		harness.Sink.Add(int64(len(r.Vertices)))
	}
}
