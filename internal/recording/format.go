// Package recording is samples over time: the file that "topid -o" writes, and
// that "topid -chart" copies to a server byte for byte.
//
// # Blocks
//
// A recording is a line of magic and then blocks. Nothing is ever rewritten.
//
//	marker   f5 67 00 00
//	kind     one byte
//	offset   uvarint: where in the file the block was written
//	length   uvarint
//	payload  numbers and text, packed as coder.go describes
//	check    CRC-32 (IEEE, little-endian) of all the above
//
// After a block that fails its check, a reader looks for the next marker. It
// skips kinds that it does not know, and what follows the fields that it knows.
// A format that older readers must refuse has a higher version in its header.
//
// # Samples, and what damage costs
//
// A sample is stored either in full, or as its changes from a base, which is an
// earlier full sample. It never depends on the sample before it, so a damaged
// one takes no other with it. A base is stored three times: as itself, as a copy
// at least 4 KiB further on, and as a copy after the last sample that uses it.
// No sample uses it before the first copy is written. So:
//
//   - a file that is cut anywhere keeps every whole sample;
//   - one stretch of damage, of any length, loses only the samples inside it;
//   - that also holds where the last copy is yet to be written or was cut off,
//     if the stretch is no longer than 4 KiB.
//
// Samples are numbered, so a reader can say how many are missing.
//
// # Summaries and the index
//
// Every 64 samples are followed by a summary of them, every 16 summaries by a
// summary of those that also points to them, and so on upwards. After each
// comes an index of the summaries that have no parent yet. A reader finds the
// last index by looking back from the end, so that a file that was cut off, or
// is still growing, opens as fast as any other. Summaries only save time: in the
// place of a damaged one, its samples are read.
package recording

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

const (
	magic  = "topid recording\n"
	marker = "\xf5g\x00\x00"

	// version is the newest format that this package reads, and the one it writes.
	version = 1

	// maxPayload holds a full sample of some 50,000 processes.
	maxPayload = 15 << 20

	maxBlockHead = len(marker) + 1 + 2*binary.MaxVarintLen64
)

// The kinds of block.
const (
	kindHeader  = 'H'
	kindInfo    = 'T' // text about the machine
	kindSample  = 'S'
	kindCopy    = 'C' // of a base
	kindSummary = 'U'
	kindIndex   = 'I'
	kindEnd     = 'E' // holds the number of the last sample, stored or not
)

// A block is one that has passed its check.
type block struct {
	kind    byte
	written int64 // its offset, unless bytes before it were removed or added
	at      int64 // where it was found
	size    int
	payload []byte
}

func appendBlock(b []byte, kind byte, offset int64, payload []byte) []byte {
	start := len(b)
	b = append(append(b, marker...), kind)
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(offset)), uint64(len(payload)))
	b = append(b, payload...)
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

// parseBlock reads the block at the start of data. If all that it lacks is more
// data, b.size says how much it takes.
func parseBlock(data []byte) (b block, ok bool) {
	if len(data) <= len(marker) || !bytes.HasPrefix(data, []byte(marker)) {
		return b, false
	}
	head := len(marker) + 1
	offset, n := binary.Uvarint(data[head:])
	if n <= 0 {
		return b, false
	}
	length, m := binary.Uvarint(data[head+n:])
	if m <= 0 || length > maxPayload {
		return b, false
	}
	head += n + m
	end := head + int(length)
	b = block{kind: data[len(marker)], written: int64(offset), size: end + crc32.Size}
	if len(data) < b.size {
		return b, false
	}
	b.payload = data[head:end]
	return b, crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:])
}

// HasMagic reports whether data starts as a recording does.
func HasMagic(data []byte) bool { return bytes.HasPrefix(data, []byte(magic)) }
