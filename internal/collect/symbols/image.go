package symbols

import (
	"debug/elf"
	"io"
	"sync"
)

// An image is an executable, a shared library or the vdso. Its tables are read when first needed.
type image struct {
	elf        *elf.File
	buildID    string
	gnuBuildID bool

	goBinary func() (*Binary, error)
	tables   []func() nativeSymbols // the fullest first
}

func newImage(r io.ReaderAt) (*image, error) {
	file, err := parseELF(r)
	if err != nil {
		return nil, err
	}
	im := &image{elf: file, goBinary: sync.OnceValues(func() (*Binary, error) { return NewBinary(r) })}
	im.buildID, im.gnuBuildID = buildID(file)
	im.tables = []func() nativeSymbols{lazySymbols(file, elf.SHT_SYMTAB), lazySymbols(file, elf.SHT_DYNSYM)}
	return im, nil
}

func lazySymbols(file *elf.File, kind elf.SectionType) func() nativeSymbols {
	return sync.OnceValue(func() nativeSymbols { return readNativeSymbols(file, kind) })
}

// useDebugFile adds the symbols of a separate debug file, and reports whether it belongs to this image.
func (im *image) useDebugFile(r io.ReaderAt) bool {
	file, err := parseELF(r)
	if err != nil {
		return false
	}
	if id, _ := buildID(file); id != im.buildID {
		return false
	}
	im.tables = append([]func() nativeSymbols{lazySymbols(file, elf.SHT_SYMTAB)}, im.tables...)
	return true
}

// bias returns what the loader added to link-time addresses, given an executable mapping of the file.
func (im *image) bias(m *mapping) (uint64, bool) {
	for _, p := range im.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Off < m.offset+m.size() && m.offset < p.Off+p.Filesz {
			return m.Start - m.offset - (p.Vaddr - p.Off), true
		}
	}
	return 0, false
}

// frames resolves a link-time address, wrappers included.
func (im *image) frames(pc uint64) []Frame {
	if b, err := im.goBinary(); err == nil {
		if frames := b.allFrames(pc); frames != nil {
			return frames
		}
	}
	for _, table := range im.tables {
		if name := table().nameAt(pc); name != "" {
			return []Frame{nativeFrame(name)}
		}
	}
	return nil
}
