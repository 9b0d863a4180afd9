package exectrace

import (
	"context"
	"runtime"
	"sync"
	"time"
)

const (
	// maxDecoders is where more stop helping: one consumer keeps up with about this many.
	maxDecoders = 4
	// aheadBytes bounds the generations that are in memory at once. The parser holds twice
	// their size, and their packed events take about one and a half times more.
	aheadBytes = 40e6
	chunkBytes = 64 << 10
	// maxText is where the runtime cuts a log message. A longer one, in an old format, makes its chunk grow.
	maxText = 1 << 10
)

// A Visitor receives a trace's events, in order and from one goroutine.
type Visitor interface {
	// Event is called with an Event that is overwritten after it returns.
	Event(*Event)
	// EndGeneration follows the last event of g. If err is not nil, the rest of g could not be decoded.
	EndGeneration(g Generation, err error)
}

// A decoding is one generation on its way to the visitor.
type decoding struct {
	Generation
	chunks chan []byte
	cached bool  // its chunks belong to the cache
	err    error // valid once chunks is closed
}

// deliver decodes several of the generations at a time, and gives their events to v in order. The cache may be nil.
func (r *Reader) deliver(ctx context.Context, generations []Generation, cache *cache, v Visitor) error {
	ctx, cancel := context.WithCancel(ctx)
	var decoders sync.WaitGroup
	defer decoders.Wait()
	defer cancel()

	var (
		ahead     []*decoding
		aheadSize int64
		spare     = make(chan []byte, 1024) // chunks to use again
		last      time.Duration
	)
	for len(generations) > 0 || len(ahead) > 0 {
		for len(generations) > 0 && (len(ahead) == 0 ||
			len(ahead) < min(runtime.GOMAXPROCS(0), maxDecoders) && aheadSize+generations[0].Size <= aheadBytes) {
			d := &decoding{Generation: generations[0], chunks: make(chan []byte, chunksAhead(generations[0]))}
			generations, ahead, aheadSize = generations[1:], append(ahead, d), aheadSize+d.Size
			if chunks := cache.get(d.Generation); chunks != nil {
				d.cached = true
				decoders.Go(func() { d.refill(ctx, chunks) })
			} else {
				decoders.Go(func() { r.fill(ctx, d, spare) })
			}
		}
		d := ahead[0]
		var (
			e    Event
			own  time.Duration // e's time by its own generation
			kept [][]byte
		)
		keep := d.cached || cache.takes(d.Generation)
		for chunk := range d.chunks {
			for rest := chunk; len(rest) > 0; {
				e.Time = own
				rest = e.unpack(rest)
				// Generations overlap a little, and each has its own idea of the clock's rate.
				own, last = e.Time, max(last, e.Time)
				e.Time = last
				v.Event(&e)
			}
			if keep {
				kept = append(kept, chunk)
			} else {
				select {
				case spare <- chunk[:0]:
				default:
				}
			}
			if ctx.Err() != nil {
				break
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if keep && !d.cached && d.err == nil {
			cache.put(d.Generation, kept)
		}
		v.EndGeneration(d.Generation, d.err)
		ahead, aheadSize = ahead[1:], aheadSize-d.Size
	}
	return nil
}

// chunksAhead is how far a decoder may be ahead of the visitor: about half of a generation's packed events.
func chunksAhead(g Generation) int { return int(min(g.Size, aheadBytes)/chunkBytes) + 8 }

// refill passes on chunks that were decoded earlier.
func (d *decoding) refill(ctx context.Context, chunks [][]byte) {
	defer close(d.chunks)
	for _, chunk := range chunks {
		select {
		case d.chunks <- chunk:
		case <-ctx.Done():
			return
		}
	}
}

// fill decodes one generation into packed chunks.
func (r *Reader) fill(ctx context.Context, d *decoding, spare chan []byte) {
	defer close(d.chunks)
	var (
		chunk    []byte
		previous time.Duration
	)
	send := func() bool {
		select {
		case d.chunks <- chunk:
			chunk = nil
			return ctx.Err() == nil
		case <-ctx.Done():
			return false
		}
	}
	d.err = r.decode(d.Generation, func(e *Event) bool {
		if chunk == nil {
			select {
			case chunk = <-spare:
			default:
				chunk = make([]byte, 0, chunkBytes)
			}
		}
		chunk, previous = e.pack(chunk, previous), e.Time
		return len(chunk) <= chunkBytes-maxPackedEvent-maxText || send()
	})
	if chunk != nil {
		send()
	}
}
