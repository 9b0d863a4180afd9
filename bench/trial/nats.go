package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

// nats is a control. It relays each publisher's messages to several subscribers.
var nats = server{
	name:      "nats-server",
	warmUp:    3 * time.Second,
	configure: configureNATS,
}

// The load on nats-server, which takes about 0.4 cores.
const (
	natsPublishers    = 8
	natsSubscribers   = 4 // of each publisher's subject
	natsBatchMessages = 20
	natsBatchPeriod   = 3 * time.Millisecond
	natsMessageBytes  = 128
)

func configureNATS(_ string, t *traffic) (serverSetup, error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return serverSetup{}, err
	}
	clients := addresses[0]
	pprof := addresses[1]
	return serverSetup{
		// The profiling port is bound to the host of --addr too.
		args:  []string{"--addr", "127.0.0.1", "--port", strconv.Itoa(clients.Port), "--profile", strconv.Itoa(pprof.Port)},
		pprof: pprof.String(),
		ready: func() error {
			conn, err := net.Dial("tcp", clients.String())
			if err != nil {
				return err
			}
			return conn.Close()
		},
		load: func() {
			for i := range natsPublishers {
				t.run(func() error { return startSubject(t, clients.String(), fmt.Sprint("orders.", i)) })
			}
		},
	}, nil
}

// startSubject connects a subject's subscribers and its publisher, which run until the traffic stops.
func startSubject(t *traffic, address, subject string) error {
	for range natsSubscribers {
		subscriber, err := connectNATS(t, address)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(subscriber, "SUB %s 1\r\n", subject); err != nil {
			return err
		}
	}
	publisher, err := connectNATS(t, address)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("PUB %s %d\r\n%s\r\n", subject, natsMessageBytes, strings.Repeat("x", natsMessageBytes))
	batch := []byte(strings.Repeat(message, natsBatchMessages))
	t.every(natsBatchPeriod, func() error {
		_, err := publisher.Write(batch)
		return err
	})
	return nil
}

// connectNATS opens a client's connection, and discards all that the server sends on it.
// That includes pings: the server waits minutes for an answer, which is longer than it runs.
func connectNATS(t *traffic, address string) (net.Conn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(t.ctx, func() { conn.Close() })
	t.run(func() error {
		buffer := make([]byte, 64<<10)
		for {
			if _, err := conn.Read(buffer); err != nil {
				return fmt.Errorf("reading from nats-server: %w", err)
			}
		}
	})
	_, err = io.WriteString(conn, "CONNECT {\"verbose\":false}\r\n")
	return conn, err
}
