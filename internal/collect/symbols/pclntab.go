package symbols

import (
	"encoding/binary"
	"iter"
	"sort"
)

// table locates the parts of the pclntab, which runtime/symtab.go describes.
type table struct {
	layout
	funcNames, units, fileNames, pcTables, funcs Range

	index     Range // pairs of a code offset and an offset in funcs, sorted, and a last pair that ends the code
	sections  []textSection
	pcQuantum uint64
	wrapperID uint8
}

// A layout holds the offsets in the runtime's _func and inlinedCall that differ between formats.
// Go 1.20 added the start lines.
type layout struct {
	funcSize, funcID, funcStartLine                         int
	callSize, callID, callName, callParentPC, callStartLine int
}

var (
	layout118 = layout{funcSize: 40, funcID: 36, callSize: 20, callID: 2, callName: 12, callParentPC: 16}
	layout120 = layout{funcSize: 44, funcID: 40, funcStartLine: 36, callSize: 16, callName: 4, callParentPC: 8, callStartLine: 12}
)

const (
	indexEntrySize = 8
	maxRecordSize  = 44
	// noOffset stands for an absent file name or funcdata.
	noOffset = ^uint32(0)
	// maxPCSteps is more steps than the table of the largest generated function has.
	maxPCSteps = 1 << 22
)

// Bits of a function's flag byte.
const (
	flagTopFrame = 1 << iota
	flagSPWrite
	flagAsm
)

// A Func is a function that has code of its own.
type Func struct {
	Name       string
	Entry, End uint64 // End includes the padding before the next function
	StartLine  int    // 0 before Go 1.20
	ID         uint8  // the runtime's funcID: 0 for ordinary functions; other values differ between releases
	Wrapper    bool   // left out of stacks
	TopFrame   bool   // has no caller
	SPWrite    bool   // switches stacks, so that SPDelta does not lead to its caller
	Asm        bool

	pcSP, pcFile, pcLine, unit uint32
	pcdata, funcdata           Range // arrays of 32-bit offsets
}

// FuncAt returns the function whose code holds pc.
func (b *Binary) FuncAt(pc uint64) (Func, bool) {
	for _, s := range b.table.sections {
		if pc < s.addr || pc-s.addr >= s.offsets.size() {
			continue
		}
		offset := pc - s.addr + s.offsets.Start
		next := sort.Search(b.funcCount(), func(i int) bool {
			entry, _ := b.memory.uint32(b.table.index.Start + uint64(i)*indexEntrySize)
			return uint64(entry) > offset
		})
		if f, ok := b.funcNumber(next - 1); ok && f.Entry <= pc && pc < f.End {
			return f, true
		}
	}
	return Func{}, false
}

// Funcs lists the functions by address. A package comes after those that it imports.
func (b *Binary) Funcs() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		for i := range b.funcCount() {
			f, valid := b.funcNumber(i)
			if !valid || !yield(f) {
				return
			}
		}
	}
}

// FuncNamed returns a function by its full name, such as "runtime.(*mheap).alloc". Where an ABI wrapper
// shares the name, it returns the real function. It walks the table, in which the runtime comes early.
func (b *Binary) FuncNamed(name string) (found Func, ok bool) {
	for f := range b.Funcs() {
		if f.Name != name {
			continue
		}
		if !f.Wrapper {
			return f, true
		}
		if !ok {
			found, ok = f, true
		}
	}
	return found, ok
}

// Wrapped returns the function that the wrapper of a go or defer statement calls, if the compiler knew it.
func (b *Binary) Wrapped(wrapper Func) (Func, bool) {
	const funcdataWrapInfo = 7
	info, ok := b.element(wrapper.funcdata, funcdataWrapInfo)
	if !ok {
		return Func{}, false
	}
	entry, ok := b.memory.uint32(b.Module.GoFunc + uint64(info))
	if !ok {
		return Func{}, false
	}
	return b.FuncAt(b.table.codeAddr(entry))
}

// SPDelta returns how far the stack pointer at pc is below where it was at the function's entry.
func (b *Binary) SPDelta(pc uint64) (int, bool) {
	f, ok := b.FuncAt(pc)
	if !ok {
		return 0, false
	}
	delta, ok := b.pcValue(&f, f.pcSP, pc)
	if !ok || delta < 0 {
		return 0, false
	}
	return int(delta), true
}

func (b *Binary) funcCount() int { return int(b.table.index.size()/indexEntrySize) - 1 }

func (b *Binary) funcNumber(i int) (Func, bool) {
	t := &b.table
	var pairs [2 * indexEntrySize]byte
	if i < 0 || b.memory.read(pairs[:], t.index.Start+uint64(i)*indexEntrySize) != nil {
		return Func{}, false
	}
	entry, addr, end := le.Uint32(pairs[:]), t.funcs.Start+uint64(le.Uint32(pairs[4:])), le.Uint32(pairs[8:])
	var record [maxRecordSize]byte
	if !t.funcs.Contains(addr) || b.memory.read(record[:t.funcSize], addr) != nil || le.Uint32(record[:]) != entry || end < entry {
		return Func{}, false
	}
	id, flags, funcdataCount := record[t.funcID], record[t.funcID+1], record[t.funcID+3]
	f := Func{
		Name: b.memory.cString(t.funcNames, le.Uint32(record[4:])), Entry: t.codeAddr(entry),
		ID: id, Wrapper: t.isWrapper(id), TopFrame: flags&flagTopFrame != 0, SPWrite: flags&flagSPWrite != 0, Asm: flags&flagAsm != 0,
		pcSP: le.Uint32(record[16:]), pcFile: le.Uint32(record[20:]), pcLine: le.Uint32(record[24:]), unit: le.Uint32(record[32:]),
	}
	f.End = f.Entry + uint64(end-entry)
	if t.funcStartLine != 0 {
		f.StartLine = int(int32(le.Uint32(record[t.funcStartLine:])))
	}
	f.pcdata.Start = addr + uint64(t.funcSize)
	f.pcdata.End = f.pcdata.Start + 4*uint64(le.Uint32(record[28:]))
	f.funcdata = Range{f.pcdata.End, f.pcdata.End + 4*uint64(funcdataCount)}
	return f, true
}

func (t *table) isWrapper(id uint8) bool { return id != 0 && id == t.wrapperID }

func (t *table) codeAddr(offset uint32) uint64 {
	s := t.sections[0]
	for _, later := range t.sections[1:] {
		if uint64(offset) >= later.offsets.Start {
			s = later
		}
	}
	return s.addr + uint64(offset) - s.offsets.Start
}

// element reads from an array of 32-bit offsets.
func (b *Binary) element(array Range, i uint64) (uint32, bool) {
	if i >= array.size()/4 {
		return 0, false
	}
	offset, ok := b.memory.uint32(array.Start + 4*i)
	return offset, ok && offset != noOffset
}

// A pcLookup finds the value for pc in one of a function's tables.
type pcLookup func(f *Func, tableOffset uint32, pc uint64) (int32, bool)

// pcValue is the pcLookup that keeps nothing.
func (b *Binary) pcValue(f *Func, tableOffset uint32, pc uint64) (value int32, found bool) {
	b.walkPCTable(f, tableOffset, func(run pcRun) bool {
		if pc < run.end {
			value = run.value
			found = true
		}
		return !found
	})
	return value, found
}

// walkPCTable visits the runs of one of a function's tables, while visit returns true. A table is a list of
// varint pairs: the change in the value, zigzag encoded, and the length of the code that has the new value.
func (b *Binary) walkPCTable(f *Func, tableOffset uint32, visit func(pcRun) bool) {
	if tableOffset == 0 {
		return
	}
	r := byteReader{memory: b.memory, addr: b.table.pcTables.Start + uint64(tableOffset)}
	run := pcRun{end: f.Entry, value: -1}
	for step := 0; step < maxPCSteps && b.table.pcTables.Contains(r.addr); step++ {
		change, err := binary.ReadUvarint(&r)
		if err != nil || change == 0 && step > 0 {
			return
		}
		length, err := binary.ReadUvarint(&r)
		if err != nil {
			return
		}
		run.value += int32(change>>1) ^ -int32(change&1)
		run.end += length * b.table.pcQuantum
		if !visit(run) {
			return
		}
	}
}

type byteReader struct {
	memory *memory
	addr   uint64
	page   []byte
}

func (r *byteReader) ReadByte() (c byte, err error) {
	if len(r.page) == 0 {
		if r.page, err = r.memory.from(r.addr); err != nil {
			return 0, err
		}
	}
	c, r.page = r.page[0], r.page[1:]
	r.addr++
	return c, nil
}
