package symbols

import "sort"

// FuncFrames resolves many addresses of one function. It decodes the function's tables once,
// where Binary.Frames walks them from their start for each address. It is not safe for concurrent use.
type FuncFrames struct {
	binary *Binary
	f      Func
	tables map[uint32][]pcRun // by offset
	known  map[sourcePosition][]Frame
}

// A pcRun is a stretch of code, up to end, that has one value in a table.
type pcRun struct {
	end   uint64
	value int32
}

// A sourcePosition is the values that decide an instruction's frames.
type sourcePosition struct{ file, line, inlinedCall int32 }

// FuncFrames prepares to resolve the addresses of f.
func (b *Binary) FuncFrames(f Func) *FuncFrames {
	return &FuncFrames{binary: b, f: f, tables: map[uint32][]pcRun{}, known: map[sourcePosition][]Frame{}}
}

// At returns the calls in progress at an instruction, innermost first and wrappers included. They must not be changed.
func (ff *FuncFrames) At(pc uint64) []Frame {
	indexes, _ := ff.binary.element(ff.f.pcdata, pcdataInlineIndex)
	var position sourcePosition
	position.file, _ = ff.pcValue(&ff.f, ff.f.pcFile, pc)
	position.line, _ = ff.pcValue(&ff.f, ff.f.pcLine, pc)
	position.inlinedCall, _ = ff.pcValue(&ff.f, indexes, pc)
	frames, ok := ff.known[position]
	if !ok {
		frames = ff.binary.framesIn(&ff.f, pc, ff.pcValue)
		ff.known[position] = frames
	}
	return frames
}

func (ff *FuncFrames) pcValue(f *Func, tableOffset uint32, pc uint64) (int32, bool) {
	runs, ok := ff.tables[tableOffset]
	if !ok {
		ff.binary.walkPCTable(f, tableOffset, func(run pcRun) bool {
			runs = append(runs, run)
			return run.end < f.End
		})
		ff.tables[tableOffset] = runs
	}
	i := sort.Search(len(runs), func(i int) bool { return runs[i].end > pc })
	if i == len(runs) {
		return 0, false
	}
	return runs[i].value, true
}
