package recording

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// readSize is about a finest summary and some of the samples near it.
const readSize = 16 << 10

// A scanner reads blocks from a file, of which it holds one window.
type scanner struct {
	file   io.ReaderAt
	size   int64
	window []byte
	start  int64 // of the window
	err    error // the first failure to read
}

// view returns the bytes from an offset on: at least n, unless the file ends.
func (s *scanner) view(at int64, n int) []byte {
	n = int(min(int64(n), s.size-at))
	if at < 0 || n <= 0 {
		return nil
	}
	if at < s.start || at+int64(n) > s.start+int64(len(s.window)) {
		n = int(min(int64(max(n, readSize)), s.size-at))
		s.window, s.start = slices.Grow(s.window[:0], n)[:n], at
		got, err := s.file.ReadAt(s.window, at)
		if s.err == nil && err != nil && !errors.Is(err, io.EOF) {
			s.err = err
		}
		clear(s.window[got:]) // what cannot be read is damage like any other
	}
	return s.window[at-s.start:]
}

// blockAt returns the block at an offset. Its payload is valid until the next call.
func (s *scanner) blockAt(at int64) (b block, ok bool) {
	data := s.view(at, maxBlockHead)
	if b, ok = parseBlock(data); b.size > len(data) && at+int64(b.size) <= s.size {
		b, ok = parseBlock(s.view(at, b.size))
	}
	b.at = at
	return b, ok
}

// next returns the first block that starts in a range of offsets.
func (s *scanner) next(from, to int64) (b block, ok bool) {
	for at := from; at < min(to, s.size); {
		data := s.view(at, len(marker))
		if i := bytes.Index(data, []byte(marker)); i < 0 {
			at += int64(max(len(data)-len(marker)+1, 1))
		} else if i > 0 {
			at += int64(i)
		} else if b, ok = s.blockAt(at); ok {
			return b, true
		} else {
			at++
		}
	}
	return b, false
}

// blocks yields the blocks that start in a range of offsets.
func (s *scanner) blocks(from, to int64) func(yield func(block) bool) {
	return func(yield func(block) bool) {
		for b, ok := s.next(from, to); ok && yield(b); {
			b, ok = s.next(b.at+int64(b.size), to)
		}
	}
}
