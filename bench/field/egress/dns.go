package main

import (
	"fmt"
	"net"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"example.com/field/harness"
)

// serveDNS gives every name the loopback address. It holds back the answers that are over its quota,
// which the twin has had lifted.
func serveDNS() {
	conn := harness.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	fmt.Println(conn.LocalAddr())
	quota := time.Tick(200 * time.Millisecond)
	packet := make([]byte, 1500)
	for {
		n, client, err := conn.ReadFrom(packet)
		harness.Check(err)
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) == 0 {
			continue
		}
		var delay time.Duration
		select {
		case <-quota:
		default:
			if !harness.Fixed {
				delay = 800 * time.Millisecond
			}
		}
		time.AfterFunc(delay, func() { harness.Must(conn.WriteTo(answer(query), client)) })
	}
}

func answer(query dnsmessage.Message) []byte {
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true},
		Questions: query.Questions,
		Answers: []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: query.Questions[0].Name, Class: dnsmessage.ClassINET, TTL: 5},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}},
	}
	return harness.Must(reply.Pack())
}
