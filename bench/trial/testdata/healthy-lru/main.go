// This program serves generated avatars through a bounded LRU cache.
//
// It has no fault: the heap grows while the cache fills, in the first few
// seconds, and from then on each new entry evicts an old one.
package main

import (
	"container/list"
	"crypto/sha256"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type item[K comparable, V any] struct {
	key   K
	value V
}

type cache[K comparable, V any] struct {
	mu    sync.Mutex
	limit int
	index map[K]*list.Element
	order list.List
}

func (c *cache[K, V]) get(key K) (v V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.index[key]
	if !ok {
		return v, false
	}
	c.order.MoveToFront(e)
	return e.Value.(item[K, V]).value, true
}

func (c *cache[K, V]) put(key K, v V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.index[key]; ok {
		return
	}
	c.index[key] = c.order.PushFront(item[K, V]{key, v})
	if c.order.Len() > c.limit {
		delete(c.index, c.order.Remove(c.order.Back()).(item[K, V]).key)
	}
}

func draw(user string) []byte {
	pixels := make([]byte, 4096)
	block := sha256.Sum256([]byte(user))
	for at := 0; at < len(pixels); at += copy(pixels[at:], block[:]) {
		block = sha256.Sum256(block[:])
	}
	return pixels
}

func browse(avatars *cache[string, []byte], seed uint64, etag *uint32) {
	users := rand.NewZipf(rand.New(rand.NewPCG(seed, 7)), 1.1, 20, 2_000_000)
	for range time.Tick(10 * time.Millisecond) {
		for range 30 {
			user := "user-" + strconv.FormatUint(users.Uint64(), 10)
			pixels, ok := avatars.get(user)
			if !ok {
				pixels = draw(user)
				avatars.put(user, pixels)
			}
			*etag = crc32.ChecksumIEEE(pixels)
		}
	}
}

func main() {
	ctx := host.Start()
	avatars := &cache[string, []byte]{limit: 12_000, index: map[string]*list.Element{}}
	for seed := range uint64(4) {
		go browse(avatars, seed, new(uint32))
		time.Sleep(2 * time.Millisecond)
	}
	<-ctx.Done()
}
