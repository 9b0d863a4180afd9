package fileformat

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/gowhy/gowhy/internal/capture"
)

// readSmall reads a profile or dump into memory as it is.
func readSmall(r io.Reader) ([]byte, error) {
	b, err := io.ReadAll(io.LimitReader(r, capture.MaxProfileBytes+1))
	if len(b) > capture.MaxProfileBytes {
		return nil, capture.TooLarge("its size", capture.MaxProfileBytes)
	}
	return b, err
}

// Unpack reads a profile or dump into memory, decompressing it if it is gzipped.
func Unpack(r io.Reader) ([]byte, error) {
	plain, gzipped, err := gunzip(r)
	if err != nil {
		return nil, err
	}
	b, err := readSmall(plain)
	switch {
	case gzipped && errors.Is(err, capture.ErrTooLarge):
		return nil, capture.TooLarge("its decompressed size", capture.MaxProfileBytes)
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
	case errors.Is(err, capture.ErrTooLarge):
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
	if g.plain.n > capture.MaxProfileBytes && g.plain.n > capture.MaxRatio*g.packed.n {
		return 0, fmt.Errorf("its compression ratio is %w of %d to 1", capture.ErrTooLarge, capture.MaxRatio)
	}
	return g.plain.Read(p)
}
