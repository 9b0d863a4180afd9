package symbols

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	// pageSize is small because a profile touches a few bytes in many places.
	pageSize = 8 << 10
	// maxPages holds the cache to 16 MB, several times what the profile of a large server needs.
	maxPages = 2048
	// maxString is far beyond the longest generic name, and stops a walk through a damaged table.
	maxString = 1 << 20
	// maxRelocations is ten times the count in the largest Go programs.
	maxRelocations = 16 << 20

	wordSize = 8
)

var le = binary.LittleEndian

// memory is an ELF file as the loader would lay it out at its link-time addresses.
type memory struct {
	file        io.ReaderAt
	segments    []elf.ProgHeader
	relocations []relocation // by address

	mu    sync.Mutex
	pages map[uint64][]byte // by first address; never changed once read
}

// A relocation is a pointer that the loader fills in. Some linkers leave zero in the file.
type relocation struct{ addr, value uint64 }

func newMemory(r io.ReaderAt, file *elf.File) (*memory, error) {
	m := &memory{file: r, pages: map[uint64][]byte{}}
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			m.segments = append(m.segments, p.ProgHeader)
		}
	}
	if file.Type != elf.ET_DYN {
		return m, nil
	}
	if err := m.readRelocations(file); err != nil {
		return nil, fmt.Errorf("relocations: %w", err)
	}
	return m, nil
}

func (m *memory) readRelocations(file *elf.File) error {
	const entrySize, batch = 24, 2048
	addr, size := relocationTable(file)
	if size/entrySize > maxRelocations {
		return fmt.Errorf("the table claims %d bytes", size)
	}
	relative := uint32(elf.R_X86_64_RELATIVE)
	if file.Machine == elf.EM_AARCH64 {
		relative = uint32(elf.R_AARCH64_RELATIVE)
	}
	var found []relocation
	buf := make([]byte, entrySize*batch)
	for done := uint64(0); done < size; done += uint64(len(buf)) {
		entries := buf[:min(size-done, uint64(len(buf)))]
		if err := m.readFile(entries, addr+done); err != nil {
			return err
		}
		for e := entries; len(e) >= entrySize; e = e[entrySize:] {
			if le.Uint32(e[8:]) == relative {
				found = append(found, relocation{le.Uint64(e), le.Uint64(e[16:])})
			}
		}
	}
	slices.SortFunc(found, func(a, b relocation) int { return cmp.Compare(a.addr, b.addr) })
	m.relocations = found
	return nil
}

// relocationTable asks the dynamic segment, as the loader does: section names differ between linkers.
func relocationTable(file *elf.File) (addr, size uint64) {
	const entrySize, maxEntries = 16, 4096
	for _, p := range file.Progs {
		if p.Type != elf.PT_DYNAMIC {
			continue
		}
		entries, _ := io.ReadAll(io.LimitReader(p.Open(), entrySize*maxEntries))
		for e := entries; len(e) >= entrySize; e = e[entrySize:] {
			switch tag := elf.DynTag(le.Uint64(e)); tag {
			case elf.DT_RELA: //nolint:misspell // an ELF tag
				addr = le.Uint64(e[8:])
			case elf.DT_RELASZ:
				size = le.Uint64(e[8:])
			}
		}
		break
	}
	return addr, size
}

func (m *memory) segmentAt(addr uint64) *elf.ProgHeader {
	for i := range m.segments {
		if s := &m.segments[i]; addr >= s.Vaddr && addr-s.Vaddr < s.Filesz {
			return s
		}
	}
	return nil
}

// holds reports whether one segment has all of a range in the file.
func (m *memory) holds(addr, size uint64) bool {
	s := m.segmentAt(addr)
	return s != nil && size <= s.Filesz-(addr-s.Vaddr)
}

// readFile reads past the cache, for what is needed only once.
func (m *memory) readFile(p []byte, addr uint64) error {
	if !m.holds(addr, uint64(len(p))) {
		return fmt.Errorf("address %#x is not in the file", addr)
	}
	s := m.segmentAt(addr)
	if n, err := m.file.ReadAt(p, int64(s.Off+addr-s.Vaddr)); n < len(p) {
		return fmt.Errorf("the file is cut short or unreadable at address %#x: %w", addr, err)
	}
	// A pointer may straddle either end of p.
	first, _ := slices.BinarySearchFunc(m.relocations, addr-min(addr, wordSize-1), func(r relocation, addr uint64) int {
		return cmp.Compare(r.addr, addr)
	})
	for _, r := range m.relocations[first:] {
		if r.addr >= addr+uint64(len(p)) {
			break
		}
		var word [wordSize]byte
		le.PutUint64(word[:], r.value)
		if r.addr < addr {
			copy(p, word[addr-r.addr:])
		} else {
			copy(p[r.addr-addr:], word[:])
		}
	}
	return nil
}

// from returns the bytes from an address to the end of its page: at least one. They must not be changed.
func (m *memory) from(addr uint64) ([]byte, error) {
	s := m.segmentAt(addr)
	if s == nil {
		return nil, fmt.Errorf("address %#x is not in the file", addr)
	}
	within := (addr - s.Vaddr) % pageSize
	start := addr - within
	m.mu.Lock()
	defer m.mu.Unlock()
	page := m.pages[start]
	if uint64(len(page)) <= within {
		page = make([]byte, min(pageSize, s.Filesz-(start-s.Vaddr)))
		if err := m.readFile(page, start); err != nil {
			return nil, err
		}
		if len(m.pages) >= maxPages {
			clear(m.pages)
		}
		m.pages[start] = page
	}
	return page[within:], nil
}

func (m *memory) read(p []byte, addr uint64) error {
	for len(p) > 0 {
		page, err := m.from(addr)
		if err != nil {
			return err
		}
		n := copy(p, page)
		p, addr = p[n:], addr+uint64(n)
	}
	return nil
}

func (m *memory) uint32(addr uint64) (uint32, bool) {
	var b [4]byte
	err := m.read(b[:], addr)
	return le.Uint32(b[:]), err == nil
}

// cString returns the zero-terminated string at an offset in a table, or "" if it does not end there.
func (m *memory) cString(table Range, offset uint32) string {
	var s []byte
	for addr := table.Start + uint64(offset); table.Contains(addr) && len(s) < maxString; {
		page, err := m.from(addr)
		if err != nil {
			break
		}
		page = page[:min(uint64(len(page)), table.End-addr)]
		if end := bytes.IndexByte(page, 0); end >= 0 {
			return string(s) + string(page[:end])
		}
		s, addr = append(s, page...), addr+uint64(len(page))
	}
	return ""
}
