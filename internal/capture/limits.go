package capture

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/gowhy/gowhy/internal/units"
)

// Limits on input. Each is far above real use, and exists so that a damaged
// or hostile file is refused before it takes the machine's memory or disk.
const (
	// MaxProfileBytes bounds a profile or goroutine dump, both as stored and decompressed.
	// A CPU profile of 200,000 distinct stacks is about 15 MB.
	MaxProfileBytes = 256e6
	// MaxFileBytes bounds a trace or capture. They are streamed, so this guards time and disk.
	MaxFileBytes = 32e9
	// MaxRatio bounds the compression of anything larger than a profile. Traces shrink 3 to 5 times.
	MaxRatio = 100
	// MaxStackDepth bounds the frames of one stack. The runtime records at most 1,024 calls.
	MaxStackDepth = 10_000
	// MaxFrames bounds the frames of all stacks of a profile, inlined ones included.
	MaxFrames = 50_000_000
	// MaxRecords bounds a profile's samples, labels, locations, lines and names together: about 500 MB once parsed.
	MaxRecords = 4_000_000
	// MaxParts bounds the files of a capture or folder.
	MaxParts = 10_000
)

// ErrTooLarge is wrapped by every refusal that is due to a limit.
var ErrTooLarge = errors.New("over the limit")

func tooLarge(what string, limit float64) error {
	return fmt.Errorf("%s is %w of %s", what, ErrTooLarge, units.Bytes(limit))
}

// ReadSmall reads a profile or dump into memory as it is.
func ReadSmall(r io.Reader) ([]byte, error) {
	b, err := io.ReadAll(io.LimitReader(r, MaxProfileBytes+1))
	if len(b) > MaxProfileBytes {
		return nil, tooLarge("its size", MaxProfileBytes)
	}
	return b, err
}

// Unpack reads a profile or dump into memory, decompressing it if it is gzipped.
func Unpack(r io.Reader) ([]byte, error) {
	plain, gzipped, err := gunzip(r)
	if err != nil {
		return nil, err
	}
	b, err := ReadSmall(plain)
	switch {
	case gzipped && errors.Is(err, ErrTooLarge):
		return nil, tooLarge("its decompressed size", MaxProfileBytes)
	case gzipped && err != nil:
		return nil, gzipError(err)
	}
	return b, err
}

// gunzip returns the content of r, which may or may not be gzipped.
func gunzip(r io.Reader) (plain io.Reader, gzipped bool, err error) {
	br := bufio.NewReader(r)
	if head, _ := br.Peek(2); !isGzip(head) {
		return br, false, nil
	}
	packed := &countingReader{r: br}
	zr, err := gzip.NewReader(packed)
	if err != nil {
		return nil, true, gzipError(err)
	}
	return &ratioGuard{packed: packed, plain: countingReader{r: zr}}, true, nil
}

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1f, 0x8b}) }

func gzipError(err error) error {
	switch {
	case errors.Is(err, ErrTooLarge):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("it is cut short: the compressed data stops in the middle")
	}
	return fmt.Errorf("its compressed data is damaged: %w", err)
}

type countingReader struct {
	r io.Reader
	n int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

// A ratioGuard fails once its output is both large and implausibly well compressed.
type ratioGuard struct {
	packed *countingReader
	plain  countingReader
}

func (g *ratioGuard) Read(p []byte) (int, error) {
	if g.plain.n > MaxProfileBytes && g.plain.n > MaxRatio*g.packed.n {
		return 0, fmt.Errorf("its compression ratio is %w of %d to 1", ErrTooLarge, MaxRatio)
	}
	return g.plain.Read(p)
}
