// This program keeps the last five seconds of a video stream in a cache, so
// that viewers can replay it.
//
// It has no fault: the heap grows at a constant 12 MB a second for five
// seconds, and from then on segments expire as fast as they arrive.
package main

import (
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const keep = 5 * time.Second

type segment struct {
	data    []byte
	sum     uint32
	expires time.Time
}

type cache struct {
	segments     map[int]segment
	oldest, next int
}

func (c *cache) add(now time.Time, data []byte) {
	c.segments[c.next] = segment{data, crc32.ChecksumIEEE(data), now.Add(keep)}
	c.next++
	for c.segments[c.oldest].expires.Before(now) {
		delete(c.segments, c.oldest)
		c.oldest++
	}
}

func (c *cache) replay() {
	s := c.segments[c.oldest+rand.IntN(c.next-c.oldest)]
	if crc32.ChecksumIEEE(s.data) != s.sum {
		panic("corrupt segment")
	}
}

func main() {
	ctx := host.Start()
	c := &cache{segments: map[int]segment{}}
	camera := rand.NewChaCha8([32]byte{})
	clock := time.NewTicker(10 * time.Millisecond)
	for ; ctx.Err() == nil; <-clock.C {
		data := make([]byte, 120<<10)
		_, _ = camera.Read(data)
		c.add(time.Now(), data)
		for range 30 {
			c.replay()
		}
	}
}
