// Checks the messages of a consensus network, and hands each to those who follow its topic.
//
// Symptom: memory
// Kind: goroutine leak
// Source: https://github.com/ssvlabs/ssv/pull/173
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"example.com/field/harness"
)

type topic int

const (
	votes topic = iota
	signatures
	topics
)

type message struct {
	topic   topic
	payload []byte
	digest  [sha256.Size]byte
}

// A subscriber has a channel for each topic that it follows.
type subscriber struct{ inbox [topics]chan *message }

type network struct{ subscribers []*subscriber }

func (n *network) subscribe(t topic) <-chan *message {
	s := &subscriber{}
	s.inbox[t] = make(chan *message)
	n.subscribers = append(n.subscribers, s)
	return s.inbox[t]
}

func (n *network) receive(m *message) {
	if sha256.Sum256(m.payload) == m.digest {
		n.propagate(m)
	}
}

func (n *network) propagate(m *message) {
	for _, s := range n.subscribers {
		inbox := s.inbox[m.topic]
		if harness.Fixed && inbox == nil {
			continue
		}
		go func() { // CAUSE
			inbox <- m // CAUSE
		}()
	}
}

func tally(messages <-chan *message) {
	for m := range messages {
		harness.Sink.Add(int64(m.digest[0]))
	}
}

func compose(round int) *message {
	payload := bytes.Repeat(fmt.Appendf(nil, "round %09d;", round), 256)
	return &message{topic: topic(round) % topics, payload: payload, digest: sha256.Sum256(payload)}
}

func main() {
	harness.Start()
	peers := &network{}
	go tally(peers.subscribe(votes))
	go tally(peers.subscribe(signatures))
	go harness.Pace(600, func(round int) { peers.receive(compose(round)) })
	harness.Run()
}
