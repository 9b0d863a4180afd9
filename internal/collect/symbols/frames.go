package symbols

import "slices"

// A Frame is one call, inlined or not. What is not known is zero.
type Frame struct {
	Function  string // in full, with type arguments; demangled
	File      string
	Line      int
	StartLine int
	Wrapper   bool // generated code that Go leaves out of stacks

	pc      uint64 // what the runtime stores, less one, for this frame
	mangled string
}

// CallSite returns, for a frame that has another inlined into it, the address of the instruction that marks
// that call. It tells apart the copies of a function that is inlined more than once.
func (f Frame) CallSite() uint64 { return f.pc }

const (
	pcdataInlineIndex  = 2
	funcdataInlineTree = 3
	// maxInlineDepth is far beyond what the inliner's budget allows, and ends a cycle in a damaged tree.
	maxInlineDepth = 256
)

// Frames returns the calls in progress at the instruction at pc, innermost first, or nil if it is not Go code.
// For a return address, pass pc-1. Wrappers are left out, unless there is nothing else.
func (b *Binary) Frames(pc uint64) []Frame {
	return visibleFrames(b.allFrames(pc))
}

func visibleFrames(all []Frame) []Frame {
	if visible := withoutWrappers(all, ""); len(visible) > 0 || len(all) == 0 {
		return visible
	}
	return all[len(all)-1:]
}

// withoutWrappers follows the runtime: a wrapper shows only where it panicked instead of making its call.
// callee is the function that the innermost frame called.
func withoutWrappers(all []Frame, callee string) []Frame {
	var visible []Frame
	for _, f := range all {
		if !f.Wrapper || slices.Contains([]string{"runtime.gopanic", "runtime.sigpanic", "runtime.panicwrap"}, callee) {
			visible = append(visible, f)
		}
		callee = f.Function
	}
	return visible
}

func (b *Binary) allFrames(pc uint64) []Frame {
	f, ok := b.FuncAt(pc)
	if !ok || f.Name == "" {
		return nil
	}
	return b.framesIn(&f, pc, b.pcValue)
}

func (b *Binary) framesIn(f *Func, pc uint64, lookup pcLookup) []Frame {
	var frames []Frame
	for range maxInlineDepth {
		frame := Frame{pc: pc}
		frame.File, frame.Line = b.position(f, pc, lookup)
		call, inlined := b.inlinedCall(f, pc, lookup)
		if !inlined {
			frame.Function, frame.StartLine, frame.Wrapper = f.Name, f.StartLine, f.Wrapper
			return append(frames, frame)
		}
		var record [maxRecordSize]byte
		t := &b.table
		if b.memory.read(record[:t.callSize], call) != nil {
			break
		}
		frame.Function = b.memory.cString(t.funcNames, le.Uint32(record[t.callName:]))
		frame.Wrapper = t.isWrapper(record[t.callID])
		if t.callStartLine != 0 {
			frame.StartLine = int(int32(le.Uint32(record[t.callStartLine:])))
		}
		frames = append(frames, frame)
		parent := f.Entry + uint64(le.Uint32(record[t.callParentPC:]))
		if frame.Function == "" || parent == pc || parent >= f.End {
			break
		}
		pc = parent
	}
	// The tree is damaged. The line at pc would belong to some other function, so give none.
	return []Frame{{Function: f.Name, StartLine: f.StartLine, Wrapper: f.Wrapper}}
}

// inlinedCall returns the address of the record of the innermost call that is inlined at pc.
func (b *Binary) inlinedCall(f *Func, pc uint64, lookup pcLookup) (uint64, bool) {
	tree, ok := b.element(f.funcdata, funcdataInlineTree)
	if !ok {
		return 0, false
	}
	indexes, ok := b.element(f.pcdata, pcdataInlineIndex)
	if !ok {
		return 0, false
	}
	i, ok := lookup(f, indexes, pc)
	return b.Module.GoFunc + uint64(tree) + uint64(i)*uint64(b.table.callSize), ok && i >= 0
}

func (b *Binary) position(f *Func, pc uint64, lookup pcLookup) (file string, line int) {
	fileNumber, hasFile := lookup(f, f.pcFile, pc)
	lineNumber, hasLine := lookup(f, f.pcLine, pc)
	if !hasFile || !hasLine || fileNumber < 0 || lineNumber < 0 {
		return "", 0
	}
	name, ok := b.element(b.table.units, uint64(f.unit)+uint64(fileNumber))
	if !ok {
		return "", 0
	}
	return b.memory.cString(b.table.fileNames, name), int(lineNumber)
}
