package recording

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// bucketBits gives 64 buckets to each power of two, so that the middle of a
// bucket is within 1% of all that it holds.
const bucketBits = 6

// A Distribution is the values that a figure had in some samples. It is of a
// size that does not grow with their number.
type Distribution struct {
	least, Peak int64
	n           int64
	buckets     []bucket // by index; none while all values are equal, as most are
}

type bucket struct {
	index uint16
	count uint32
}

func bucketOf(v int64) uint16 {
	shift := max(bits.Len64(uint64(v))-bucketBits-1, 0)
	return uint16(shift<<bucketBits) + uint16(v>>shift)
}

func middleOf(index uint16) int64 {
	shift := max(int(index>>bucketBits)-1, 0)
	return (int64(index)-int64(shift)<<bucketBits)<<shift + 1<<shift/2
}

func single(v int64) Distribution { return Distribution{least: v, Peak: v, n: 1} }

// merge adds other's values. With peakOnly, quantiles are given up.
func (d *Distribution) merge(other *Distribution, peakOnly bool) {
	if d.n == 0 {
		d.least, d.Peak, d.buckets = other.least, other.Peak, d.buckets[:0]
	}
	least, peak := min(d.least, other.least), max(d.Peak, other.Peak)
	if least != peak && !peakOnly {
		if d.least == d.Peak && d.n > 0 {
			d.add(bucket{bucketOf(d.Peak), uint32(d.n)})
		}
		if other.least == other.Peak {
			d.add(bucket{bucketOf(other.Peak), uint32(other.n)})
		}
		for _, b := range other.buckets {
			d.add(b)
		}
	}
	d.least, d.Peak, d.n = least, peak, d.n+other.n
}

func (d *Distribution) add(b bucket) {
	i, found := slices.BinarySearchFunc(d.buckets, b.index, func(b bucket, index uint16) int { return cmp.Compare(b.index, index) })
	if found {
		d.buckets[i].count += b.count
	} else {
		d.buckets = slices.Insert(d.buckets, i, b)
	}
}

// quantile returns, within 1%, the lowest value that the share q of all values
// do not exceed.
func (d *Distribution) quantile(q float64) int64 {
	rank := int64(math.Ceil(q * float64(d.n)))
	if rank >= d.n {
		return d.Peak
	}
	for _, b := range d.buckets {
		if rank -= int64(b.count); rank <= 0 {
			return min(max(middleOf(b.index), d.least), d.Peak)
		}
	}
	return d.Peak
}

func (d *Distribution) codeBuckets(c *coder) {
	if d.least == d.Peak {
		return
	}
	list(c, &d.buckets, 64<<bucketBits)
	next := bucketOf(d.least)
	for i := range d.buckets {
		b := &d.buckets[i]
		skipped, more := b.index-next, b.count-1
		count(c, fieldBucket, &skipped)
		count(c, fieldCount, &more)
		*b = bucket{next + skipped, more + 1}
		next = b.index + 1
	}
}
