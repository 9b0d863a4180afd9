package capture

import (
	"fmt"
	"io"
	"os"
)

// A Spool is a temporary file for a stream that must be read by seeking.
type Spool struct {
	file *os.File
	size int64
}

// NewSpool creates an empty spool, which disappears on Close.
func NewSpool() (*Spool, error) {
	f, err := os.CreateTemp("", "gowhy-*")
	if err != nil {
		return nil, fmt.Errorf("cannot create a temporary file (set TMPDIR to a writable folder): %w", err)
	}
	// Where an open file can lose its name, not even kill -9 leaves it behind.
	_ = os.Remove(f.Name())
	return &Spool{file: f}, nil
}

func (s *Spool) Write(p []byte) (int, error) {
	if s.size+int64(len(p)) > MaxFileBytes {
		return 0, TooLarge("its size", MaxFileBytes)
	}
	n, err := s.file.Write(p)
	s.size += int64(n)
	return n, err
}

// Size returns the number of bytes written.
func (s *Spool) Size() int64 { return s.size }

// Reader returns a reader of what has been written so far.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.size) }

// Close removes the file.
func (s *Spool) Close() error {
	err := s.file.Close()
	_ = os.Remove(s.file.Name())
	return err
}

// Spool copies r to a temporary file that lives as long as the capture.
// After a read error it returns what came before, with the error.
func (c *Capture) Spool(r io.Reader) (*io.SectionReader, error) {
	s, err := NewSpool()
	if err != nil {
		return nil, err
	}
	c.Own(s)
	_, err = io.Copy(s, r)
	return s.Reader(), err
}
