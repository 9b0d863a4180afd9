package goruntime

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/collect/symbols"
)

// A bucket of the heap profile is a header, a stack and a record, all in words. No binary has their type
// information, and they have not changed since before Go 1.19. A record checks itself: bytes are objects times size.
const (
	bucketAllNext, bucketType, bucketSize, bucketDepth = 1, 2, 4, 5
	bucketHeader                                       = 6
	memProfileType                                     = 1
	// A record is the published cycle and three future ones, each of allocs, frees, alloc bytes and free bytes.
	cycleWords, recordWords = 4, 4 * 4

	// maxBucketDepth is a little over the most that GODEBUG=profstackdepth allows.
	maxBucketDepth = 1100
	// maxBucketWords keeps the copy of a profile to 128 MB, which is some 400,000 stacks.
	maxBucketWords = 16 << 20
)

type bucket struct {
	addr, size, depth uint64
	stack             []uint64
	published, all    heapCount // all adds what the next cycles will publish
}

type heapCount struct{ allocs, frees uint64 }

// HeapProfile gives what the process's own /debug/pprof/heap would: the heap as of the last completed GC.
func (rt *Runtime) HeapProfile(ctx context.Context) (*profile.Profile, error) {
	p, err := rt.readHeapProfile(ctx)
	return confirmed(rt.Meter, p, err)
}

func (rt *Runtime) readHeapProfile(ctx context.Context) (*profile.Profile, error) {
	values, err := rt.readGlobals()
	if err != nil {
		return nil, err
	}
	r := reading{rt.layout, values}
	if err := r.sane(); err != nil {
		return nil, err
	}
	rate, err := within[int64](r, memProfileRate, 0, maxBytes)
	if err == nil && rate == 0 {
		return nil, ErrHeapOff
	}
	if err = cmp.Or(err, rt.missing(mbuckets)); err != nil {
		return nil, err
	}
	buckets, err := rt.listBuckets(ctx, values[mbuckets])
	if err != nil {
		return nil, err
	}
	if err := rt.readRecords(ctx, buckets); err != nil {
		return nil, err
	}
	return rt.buildHeapProfile(buckets, rate), nil
}

// listBuckets follows the list, which only ever grows at its head.
func (rt *Runtime) listBuckets(ctx context.Context, addr uint64) ([]*bucket, error) {
	var buckets []*bucket
	seen, total := addrs{}, uint64(0)
	for addr != 0 {
		header, err := readWords(rt.mem, addr, bucketHeader)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		b := &bucket{addr: addr, size: header[bucketSize], depth: header[bucketDepth]}
		if seen[addr] || header[bucketType] != memProfileType || b.size == 0 || b.size > maxBytes || b.depth > maxBucketDepth {
			return nil, implausible("a bucket of the heap profile")
		}
		if total += bucketHeader + b.depth + recordWords; total > maxBucketWords {
			return nil, fmt.Errorf("the heap profile is too large to copy, with over %d stacks: fetch it from the process's pprof endpoint", len(buckets))
		}
		seen[addr], buckets, addr = true, append(buckets, b), header[bucketAllNext]
	}
	return buckets, nil
}

// readRecords reads the stacks and the counts, and again where the runtime was in the middle of counting.
func (rt *Runtime) readRecords(ctx context.Context, buckets []*bucket) error {
	pending := buckets
	for range attempts {
		var torn []*bucket
		for batch := range slices.Chunk(pending, maxSpans) {
			spans := make([]span, len(batch))
			for i, b := range batch {
				spans[i] = span{b.addr + bucketHeader*word, make([]byte, (b.depth+recordWords)*word)}
			}
			if err := cmp.Or(ctx.Err(), fill(rt.mem, spans)); err != nil {
				return err
			}
			for i, b := range batch {
				if spans[i].buf == nil {
					return implausible("a bucket of the heap profile")
				}
				if !b.parse(words(spans[i].buf)) {
					torn = append(torn, b)
				}
			}
		}
		pending = torn
	}
	// A thread that lost its CPU between two additions leaves a record torn for longer. It then counts as empty.
	if n := len(pending); n > 0 && (n == len(buckets) || float64(n) > max(1, maxInvalid*float64(len(buckets)))) {
		return implausible("the counts of the heap profile")
	}
	return nil
}

// parse reports whether the published counts add up.
func (b *bucket) parse(w []uint64) bool {
	var all heapCount
	for i, cycle := 0, w[b.depth:]; len(cycle) > 0; i, cycle = i+1, cycle[cycleWords:] {
		c := heapCount{cycle[0], cycle[1]}
		if max(c.allocs, c.frees) > math.MaxInt64/cycleWords/b.size {
			return false
		}
		if i == 0 {
			if c.allocs*b.size != cycle[2] || c.frees*b.size != cycle[3] {
				return false
			}
			b.published = c
		}
		all.allocs, all.frees = all.allocs+c.allocs, all.frees+c.frees
	}
	b.stack, b.all = w[:b.depth], all
	return true
}

func (rt *Runtime) buildHeapProfile(buckets []*bucket, rate int64) *profile.Profile {
	builder := symbols.NewBuilder(rt.process,
		&profile.ValueType{Type: "alloc_objects", Unit: "count"}, &profile.ValueType{Type: "alloc_space", Unit: "bytes"},
		&profile.ValueType{Type: "inuse_objects", Unit: "count"}, &profile.ValueType{Type: "inuse_space", Unit: "bytes"})
	// Before the first GC nothing is published, and the runtime shows all that it has.
	collected := slices.ContainsFunc(buckets, func(b *bucket) bool { return b.published != heapCount{} })
	hidden := map[uint64]bool{}
	for _, b := range buckets {
		count := b.all
		if collected {
			count = b.published
		}
		if count.allocs == 0 {
			continue
		}
		values := append(unsample(count.allocs, b.size, rate), unsample(count.allocs-min(count.allocs, count.frees), b.size, rate)...)
		builder.Add(symbols.Sample{
			Stack: rt.withoutAllocator(b.stack, hidden), Kind: symbols.Logical,
			Values: values, NumLabels: map[string]int64{"bytes": int64(b.size)},
		})
	}
	p := builder.Profile()
	p.PeriodType, p.Period, p.TimeNanos = &profile.ValueType{Type: "space", Unit: "bytes"}, rate, time.Now().UnixNano()
	return p
}

// unsample estimates objects and bytes from n samples. The runtime samples a Poisson process with a mean
// of rate bytes, so it catches an object with a probability of 1 - exp(-size/rate).
func unsample(n, size uint64, rate int64) []int64 {
	scale := 1.0
	if rate > 1 {
		scale = 1 / (1 - math.Exp(-float64(size)/float64(rate)))
	}
	return []int64{int64(float64(n) * scale), int64(float64(n*size) * scale)}
}

// withoutAllocator drops the runtime's frames from the leaf end unless there are no others, as runtime/pprof does.
// hidden remembers the answer for each address.
func (rt *Runtime) withoutAllocator(stack []uint64, hidden map[uint64]bool) []uint64 {
	for i, pc := range stack {
		hide, known := hidden[pc]
		if !known {
			name := rt.process.Frames(pc - 1)[0].Function
			hide = strings.HasPrefix(name, "runtime.") || strings.HasPrefix(name, "internal/runtime/") && rt.binary.AtLeast("go1.24")
			hidden[pc] = hide
		}
		if !hide {
			return stack[i:]
		}
	}
	return stack
}
