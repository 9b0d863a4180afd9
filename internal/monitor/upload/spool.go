package upload

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/gowhy/gowhy/internal/recording"
)

const (
	// spillAt is minutes of samples, so that a device's flash is written to only
	// in a long outage.
	spillAt = 128 << 10

	// memoryLimit is the spool's size where no temporary file can be written.
	memoryLimit = 1 << 20
)

var errSpoolFull = errors.New("the spool is full")

// A spool is the bytes of a recording that the server has yet to confirm: first
// those in a file, then those in memory. It is safe for concurrent use.
type spool struct {
	mu          sync.Mutex
	limit       int64
	offset      int64 // of the first byte, in the recording
	file        *os.File
	start, end  int64 // in the file
	memory      []byte
	isUnbounded bool
}

// Write takes all of p or nothing, so that the spool ends with a whole block.
func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.memory) > 0 && len(s.memory)+len(p) > spillAt {
		s.spill()
	}
	inMemory := int64(len(s.memory) + len(p))
	full := s.end+inMemory > s.limit || len(s.memory) > 0 && inMemory > memoryLimit
	if full && s.size() > 0 && !s.isUnbounded {
		return 0, errSpoolFull
	}
	s.memory = append(s.memory, p...)
	return len(p), nil
}

// spill moves the memory to the file, if that can be written.
func (s *spool) spill() {
	if s.file == nil {
		file, err := os.CreateTemp("", "topid-spool-")
		if err != nil {
			return
		}
		_ = os.Remove(file.Name()) // so that a kill leaves nothing behind
		s.file = file
	}
	if _, err := s.file.WriteAt(s.memory, s.end); err == nil {
		s.end, s.memory = s.end+int64(len(s.memory)), s.memory[:0]
	}
}

func (s *spool) size() int64 { return s.end - s.start + int64(len(s.memory)) }

// unbound makes room for the blocks that end a recording.
func (s *spool) unbound() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isUnbounded = true
}

// pending returns where in the recording the spool starts, and its size.
func (s *spool) pending() (offset, size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offset, s.size()
}

// ReadAt counts from the first unconfirmed byte.
func (s *spool) ReadAt(p []byte, at int64) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inFile := s.end - s.start
	if at < inFile {
		if n, err = s.file.ReadAt(p[:min(int64(len(p)), inFile-at)], s.start+at); err != nil {
			return n, err
		}
	}
	if n += copy(p[n:], s.memory[min(max(at-inFile, 0), int64(len(s.memory))):]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// next returns the blocks to send in one request, and their place in the recording.
func (s *spool) next() (part []byte, offset int64, err error) {
	offset, size := s.pending()
	for n := min(size, recording.UsualUpload); ; {
		part = make([]byte, n)
		if _, err := s.ReadAt(part, 0); err != nil {
			return nil, 0, err
		}
		whole := int64(recording.WholeBlocks(part))
		if whole <= n {
			return part[:whole], offset, nil
		}
		n = whole
	}
}

// confirm drops the first n bytes.
func (s *spool) confirm(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offset += int64(n)
	inFile := min(int64(n), s.end-s.start)
	s.memory = s.memory[:copy(s.memory, s.memory[int64(n)-inFile:])]
	if s.start += inFile; s.start == s.end {
		s.dropFile()
	}
}

func (s *spool) dropFile() {
	if s.file != nil {
		s.file.Close()
	}
	s.file, s.start, s.end = nil, 0, 0
}
