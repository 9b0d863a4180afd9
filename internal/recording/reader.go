package recording

import (
	"errors"
	"fmt"
	"io"
)

// ErrNotRecording says that a file is of some other kind.
var ErrNotRecording = errors.New("not a recording; 'topid -o FILE' makes one")

const (
	// lookBack is how much of its end is first searched for a file's index.
	lookBack = 64 << 10

	// lookAhead is how far into a file without magic a block must start.
	lookAhead = 4 << 20
)

// A Reader reads a recording as it was when opened. It is not safe for
// concurrent use.
type Reader struct {
	Header       // zero if damaged
	Span   Span  // of all samples, including any that a summary knows and damage has hit
	Ended  bool  // topid closed the recording
	Taken  int64 // the number of the last sample, stored or not; known if Ended
	Torn   int64 // bytes after the last whole block

	blocks scanner
	aside  scanner // for bases, so that a scan keeps its window
	roots  []node
	tail   int64 // where the samples start that no summary covers

	base, sample           Sample
	baseCoder, sampleCoder sampleCoder
	lostBase               Time // of one that was searched for in vain
}

// Open reads the ends of a recording of the given size.
func Open(file io.ReaderAt, size int64) (*Reader, error) {
	r := &Reader{blocks: scanner{file: file, size: size}, aside: scanner{file: file, size: size}}
	first, found := r.blocks.next(0, lookAhead)
	if found && first.kind == kindHeader {
		if v := r.code(unpack(first.payload)); v != version {
			return nil, fmt.Errorf("the recording has format version %d, and this gowhy reads up to %d; use a newer one", v, version)
		}
	}
	switch start := r.blocks.view(0, len(magic)); {
	case r.blocks.err != nil && !found:
		return nil, r.blocks.err
	case size == 0:
		return nil, errors.New("the file is empty")
	case !found && !HasMagic(start):
		return nil, ErrNotRecording
	}
	r.findIndex()
	r.readTail()
	return r, nil
}

func (r *Reader) findIndex() {
	for to, length := r.blocks.size, int64(lookBack); to > 0; to, length = to-length, 2*length {
		for b := range r.blocks.blocks(max(to-length, 0), to) {
			if b.kind != kindIndex {
				continue
			}
			if b.at != b.written { // so every offset is in doubt
				r.roots, r.tail = nil, 0
				return
			}
			var roots []node
			c := unpack(b.payload)
			if codeNodes(c, &roots, node{level: maxLevel, at: b.at}); c.ok() {
				r.roots, r.tail = roots, b.at
			}
		}
		if r.roots != nil {
			return
		}
	}
}

func (r *Reader) readTail() {
	for _, n := range r.roots {
		r.Span.extend(n.Span)
	}
	end := min(int64(len(magic)), r.blocks.size)
	for b := range r.blocks.blocks(r.tail, r.blocks.size) {
		end = b.at + int64(b.size)
		switch c := unpack(b.payload); b.kind {
		case kindSample:
			var head sampleHead
			if head.code(c); c.ok() && r.Span.precedes(head.Span()) {
				r.Span.extend(head.Span())
			}
		case kindEnd:
			count(c, fieldOther, &r.Taken)
			r.Ended = true
		}
	}
	r.Torn = r.blocks.size - end
}

// precedes reports whether next can follow s. Samples out of order are ignored.
func (s *Span) precedes(next Span) bool {
	return next.First > s.Last && (next.End > s.End || s.Samples == 0)
}

// Info returns the text about the machine, or false if it is damaged.
func (r *Reader) Info() (text string, ok bool) {
	for b := range r.blocks.blocks(0, lookAhead) {
		if b.kind == kindInfo {
			unpack(b.payload).text(&text, "")
			return text, true
		} else if b.kind != kindHeader {
			break
		}
	}
	return "", false
}

// decode reads the rest of a sample, and returns nil if that cannot be done.
func (r *Reader) decode(b block, c *coder, head *sampleHead) *Sample {
	base := &noSample
	if head.base != 0 {
		if base = &r.base; base.Time != head.base && !r.findBase(b, head) {
			return nil
		}
	}
	r.sampleCoder.coder = c
	if r.sampleCoder.sample(&r.sample, base); !c.ok() {
		return nil
	}
	r.sample.Stamp = head.Stamp
	return &r.sample
}

// findBase reads any of the three blocks that hold a sample's base.
func (r *Reader) findBase(sample block, head *sampleHead) bool {
	if r.lostBase == head.base {
		return false
	}
	headOf := func(b block) (h sampleHead) {
		h.code(unpack(b.payload))
		return h
	}
	load := func(b block) bool {
		return (b.kind == kindSample || b.kind == kindCopy) && headOf(b).Time == head.base && r.baseCoder.readBase(&r.base, b.payload)
	}
	// If the sample has moved, its base may or may not have moved with it.
	for _, at := range [...]int64{sample.at, sample.written} {
		for _, distance := range head.places {
			if b, ok := r.aside.blockAt(at - distance); ok && load(b) {
				return true
			}
		}
	}
	for b := range r.aside.blocks(sample.at, r.aside.size) {
		if load(b) {
			return true
		}
		if b.kind == kindSample && headOf(b).base != head.base && headOf(b).base != 0 {
			break
		}
	}
	r.base.Time, r.lostBase = 0, head.base
	return false
}
