// This program has eight workers that verify signed ballots, 4,000 a second,
// and add each to a shared tally. It has mutex profiling on.
//
// It has no fault: every job takes the one mutex, but only for an increment
// between signature checks that last a thousand times as long.
package main

import (
	"crypto/ed25519"
	"runtime"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type ballot struct{ text, signature []byte }

type tally struct {
	mu    sync.Mutex
	votes map[byte]int
}

func (t *tally) add(choice byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.votes[choice]++
}

func count(t *tally, key ed25519.PublicKey, box <-chan ballot) {
	for b := range box {
		if ed25519.Verify(key, b.text, b.signature) {
			t.add(b.text[0])
		}
	}
}

func main() {
	ctx := host.Start()
	runtime.SetMutexProfileFraction(1)
	public, private, err := ed25519.GenerateKey(nil)
	host.Must(public, err)
	ballots := make([]ballot, 40)
	for i := range ballots {
		text := []byte{byte(i % 5), byte(i)}
		ballots[i] = ballot{text, ed25519.Sign(private, text)}
	}
	t := &tally{votes: map[byte]int{}}
	box := make(chan ballot, 64)
	defer close(box)
	for range 8 {
		go count(t, public, box)
	}
	poll := time.NewTicker(10 * time.Millisecond)
	for ; ctx.Err() == nil; <-poll.C {
		for _, b := range ballots {
			box <- b
		}
	}
}
