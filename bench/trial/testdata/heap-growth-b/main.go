// This program feeds a stream of vehicle positions to subscribers. The stream
// is a linked list, and each subscriber holds its own place in it.
//
// Fault: a subscriber that has left is only marked inactive. Its place still
// points into the list, which keeps every later update alive.
package main

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type position struct {
	Vehicle  int
	Lat, Lon float64
}

type update struct {
	position
	trail [40][2]float32
	next  *update
}

type subscriber struct {
	at     *update
	active bool
	sent   int
}

type feed struct {
	tail        *update
	subscribers []*subscriber
}

func (f *feed) publish(p position) {
	u := &update{position: p} // want heap-growth
	copy(u.trail[1:], f.tail.trail[:])
	u.trail[0] = [2]float32{float32(p.Lat), float32(p.Lon)}
	f.tail.next, f.tail = u, u
}

func (f *feed) join() *subscriber {
	s := &subscriber{at: f.tail, active: true}
	f.subscribers = append(f.subscribers, s)
	return s
}

func (f *feed) flush() {
	for _, s := range f.subscribers {
		for s.active && s.at.next != nil {
			s.at = s.at.next
			s.sent += len(host.Must(json.Marshal(s.at.position)))
		}
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	f := &feed{tail: new(update)}
	for range 4 {
		f.join()
	}
	f.join().active = false
	if *fixed {
		f.subscribers = slices.DeleteFunc(f.subscribers, func(s *subscriber) bool { return !s.active })
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 120 {
			f.publish(position{rand.IntN(800), 51 + rand.Float64(), rand.Float64()})
		}
		f.flush()
	}
}
