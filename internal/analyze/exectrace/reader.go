package exectrace

import (
	"context"
	"slices"
	"sync"
)

// A Reader delivers a trace's events, as often as asked. It is safe for concurrent use.
type Reader struct {
	Trace *Trace
	Table *Table
	// Brief leaves out the Thread of transitions, and of a Log all but its Stack. That saves a few percent of the time.
	Brief bool

	cache cache
}

// NewReader returns a Reader with a Table of its own.
func NewReader(t *Trace) *Reader { return &Reader{Trace: t, Table: new(Table)} }

// Events delivers the whole trace and keeps nothing. It returns early, with the context's error, if that ends.
func (r *Reader) Events(ctx context.Context, v Visitor) error {
	return r.deliver(ctx, r.Trace.Generations, nil, v)
}

// Replay delivers the generations from index from up to index to. It keeps the latest
// ones decoded, since a second look at them is likely and is ten times faster so.
func (r *Reader) Replay(ctx context.Context, from, to int, v Visitor) error {
	return r.deliver(ctx, r.Trace.Generations[from:to], &r.cache, v)
}

// cacheBytes holds the packed events of about 80 MB of trace.
const cacheBytes = 192 << 20

// A cache holds packed generations. A nil cache takes none.
type cache struct {
	mu      sync.Mutex
	entries []cached // the least recently used first
	bytes   int
}

type cached struct {
	Generation
	chunks [][]byte
}

// takes reports whether g's packed events, which are up to three times its size, are sure to fit.
func (c *cache) takes(g Generation) bool { return c != nil && 3*g.Size <= cacheBytes }

func (c *cache) find(g Generation) int {
	return slices.IndexFunc(c.entries, func(e cached) bool { return e.Generation == g })
}

func (c *cache) get(g Generation) [][]byte {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.find(g)
	if i < 0 {
		return nil
	}
	e := c.entries[i]
	c.entries = append(slices.Delete(c.entries, i, i+1), e)
	return e.chunks
}

func (c *cache) put(g Generation, chunks [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.find(g) >= 0 {
		return
	}
	c.entries, c.bytes = append(c.entries, cached{g, chunks}), c.bytes+len(chunks)*chunkBytes
	for c.bytes > cacheBytes {
		c.bytes -= len(c.entries[0].chunks) * chunkBytes
		c.entries = slices.Delete(c.entries, 0, 1)
	}
}
