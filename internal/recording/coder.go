package recording

import (
	"encoding/binary"
	"math/bits"
)

// A coder packs a payload or unpacks it. The same calls do both, so each layout
// is spelled out once.
//
// Bits fill each byte from its lowest. Zero is a single 1. Any other number is a
// 0, then how its width in bits differs from the last width in the same field
// (zigzag, plus one, in Elias gamma code), then its bits below the highest.
//
// Text is a 1 and eight bits for each byte, and then a 0. It therefore never
// yields the marker's two zero bytes, and no command line can forge a block.
type coder struct {
	reading bool
	bad     bool // what was read makes no sense, and all further numbers are zero
	data    []byte
	pos     uint // in bits
	widths  [numFields]uint8
}

// A field is a kind of number. Numbers of one kind tend to be of one size.
type field uint8

const (
	fieldOther field = iota
	fieldSkip
	fieldID
	fieldParent
	fieldStarted
	fieldFlags
	fieldThreads
	fieldMemory
	fieldTotal
	fieldCPU
	fieldSystem
	fieldRounding
	fieldThreadSkip
	fieldThreadID
	fieldThreadCPU
	fieldWait
	fieldMachine
	fieldTime
	fieldRange
	fieldBucket
	fieldCount
	numFields
)

func unpack(payload []byte) *coder { return &coder{reading: true, data: payload} }

// restart begins a new payload in the memory of the last.
func (c *coder) restart() *coder {
	*c = coder{data: c.data[:0]}
	return c
}

// ok reports whether all that was read was there and made sense.
func (c *coder) ok() bool { return !c.bad && c.pos <= 8*uint(len(c.data)) }

// put writes the n lowest bits of v, whose other bits are zero.
func (c *coder) put(v uint64, n uint) {
	if used := c.pos % 8; used > 0 {
		c.data[len(c.data)-1] |= byte(v << used)
		v >>= 8 - used
	}
	for c.pos += n; 8*uint(len(c.data)) < c.pos; v >>= 8 {
		c.data = append(c.data, byte(v))
	}
}

// peek returns the next 57 bits or more, with zeros after the end.
func (c *coder) peek() uint64 {
	i := c.pos / 8
	if i+8 <= uint(len(c.data)) {
		return binary.LittleEndian.Uint64(c.data[i:]) >> (c.pos % 8)
	}
	var last [8]byte
	copy(last[:], c.data[min(i, uint(len(c.data))):])
	return binary.LittleEndian.Uint64(last[:]) >> (c.pos % 8)
}

func (c *coder) take(n uint) uint64 {
	if n > 56 {
		return c.take(32) | c.take(n-32)<<32
	}
	v := c.peek() & (1<<n - 1)
	c.pos += n
	return v
}

// fixed codes v in n bits.
func (c *coder) fixed(v uint64, n uint) uint64 {
	if c.reading {
		return c.take(n)
	}
	c.put(v, n)
	return v
}

func (c *coder) flag(v bool) bool {
	if v {
		return c.fixed(1, 1) == 1
	}
	return c.fixed(0, 1) == 1
}

func (c *coder) putNumber(f field, v uint64) {
	if v == 0 {
		c.put(1, 1)
		return
	}
	width := uint(bits.Len64(v))
	step := zigzag(int64(width)-int64(c.widths[f])) + 1
	n := uint(bits.Len64(step)) - 1
	c.put((step&^(1<<n)<<1|1)<<(n+1), 2*n+2)
	c.put(v&^(1<<(width-1)), width-1)
	c.widths[f] = uint8(width)
}

func (c *coder) takeNumber(f field) uint64 {
	next := c.peek()
	if next&1 == 1 || c.bad {
		c.pos++
		return 0
	}
	n := uint(bits.TrailingZeros64(next)) - 1
	step := 1<<n | next>>(n+2)&(1<<n-1)
	width := int64(c.widths[f]) + unzigzag(step-1)
	if n > 7 || width < 1 || width > 64 {
		c.bad = true
		return 0
	}
	c.pos += 2*n + 2
	c.widths[f] = uint8(width)
	return 1<<(width-1) | c.take(uint(width-1))
}

func zigzag(v int64) uint64   { return uint64(v<<1) ^ uint64(v>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

type integer interface {
	~int | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// count codes a number that is not negative.
func count[T integer](c *coder, f field, v *T) {
	if !c.reading {
		c.putNumber(f, uint64(*v))
	} else if *v = T(c.takeNumber(f)); *v < 0 {
		*v, c.bad = 0, true
	}
}

// near codes a number as its difference from a guess.
func near[T integer](c *coder, f field, v *T, guess T) {
	if c.reading {
		*v = T(int64(guess) + unzigzag(c.takeNumber(f)))
	} else {
		c.putNumber(f, zigzag(int64(*v)-int64(guess)))
	}
}

// text codes a string, in one bit if it equals the guess.
func (c *coder) text(s *string, guess string) {
	switch {
	case c.flag(*s == guess):
		*s = guess
	case c.reading:
		text := make([]byte, 0, 64)
		for c.take(1) == 1 {
			text = append(text, byte(c.take(8)))
		}
		*s = string(text)
	default:
		for i := range len(*s) {
			c.put(uint64((*s)[i])<<1|1, 9)
		}
		c.put(0, 1)
	}
}

// list codes the length of a list, and in reading gives the list that length.
// Its elements may hold old values.
func list[T any](c *coder, items *[]T, limit int) {
	n := len(*items)
	count(c, fieldOther, &n)
	if !c.reading {
		return
	}
	if n > limit || n > 8*len(c.data) {
		n, c.bad = 0, true
	}
	if n > cap(*items) {
		*items = make([]T, n)
	}
	*items = (*items)[:n]
}
