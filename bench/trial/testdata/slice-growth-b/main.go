// This program replicates a table of counters: forty times a second it encodes
// each shard as a frame and checksums it.
//
// Fault: a frame's buffer is dropped after use, so the next one is grown from
// nothing, eight bytes at a time, inside encoding/binary.
package main

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type frame struct{ payload []byte }

func (f *frame) put(counters []uint64) {
	for _, c := range counters {
		f.payload = binary.LittleEndian.AppendUint64(f.payload, c) // want slice-growth
	}
}

func (f *frame) seal() uint32 {
	sum := crc32.ChecksumIEEE(f.payload)
	if *fixed {
		f.payload = f.payload[:0]
	} else {
		f.payload = nil
	}
	return sum
}

type replicator struct {
	shards [12][]uint64
	sums   [12]uint32
	frame  frame
}

func (r *replicator) record(events int) {
	for range events {
		shard := r.shards[rand.IntN(len(r.shards))]
		shard[rand.IntN(len(shard))]++
	}
}

func (r *replicator) publish() {
	for i, shard := range r.shards {
		r.frame.put(shard)
		r.sums[i] = r.frame.seal()
	}
}

func main() {
	ctx := host.Start()
	r := new(replicator)
	for i := range r.shards {
		r.shards[i] = make([]uint64, 50_000)
	}
	tick := time.NewTicker(25 * time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			r.record(2000)
			r.publish()
		}
	}
}
