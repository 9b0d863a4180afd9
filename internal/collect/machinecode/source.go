package machinecode

import (
	"slices"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/disasm"
	"github.com/gowhy/gowhy/internal/collect/symbols"
)

// A scope is a function or one inlined copy of one. It is written as the frames, innermost first, of any instruction in it.
type scope []symbols.Frame

// shared returns the innermost scope that holds both s and other.
func (s scope) shared(other scope) scope {
	depth := 1
	for depth < min(len(s), len(other)) && s[len(s)-depth].CallSite() == other[len(other)-depth].CallSite() {
		depth++
	}
	return s[len(s)-depth:]
}

// holds reports whether inner is s, or is inlined into it.
func (s scope) holds(inner scope) bool { return len(s.shared(inner)) == len(s) }

// lineOf returns the line of s at an instruction: for inlined code, that of the call. It is 0 for an instruction outside s.
func (s scope) lineOf(frames scope) int {
	shared := frames.shared(s)
	if len(shared) < len(s) || shared[0].File != s[0].File {
		return 0
	}
	return shared[0].Line
}

// hasOwnLine reports whether an instruction's line is that of a statement that it belongs to. The register
// allocator's spills, reloads and jumps have the line where their value was made, or that of whatever code precedes them.
func hasOwnLine(inst disasm.Inst) bool {
	switch inst.Op {
	case disasm.Copy, disasm.Constant, disasm.Patch, disasm.Address, disasm.Jump:
		return false
	}
	return true
}

// sourceLoops returns the function's loops as the source has them.
func (fn *function) sourceLoops() []capture.Loop {
	var list []capture.Loop
	for _, l := range fn.loops() {
		outer, ok := fn.describe(l)
		if !ok {
			continue
		}
		list = append(list, outer)
		if spin, ok := l.leadingSpin(); ok && !outer.Empty {
			// One of several lines is more often a path around the outer loop that cannot be taken.
			inner, ok := fn.describe(spin)
			if ok && len(inner.Lines) == 1 && len(outer.Lines) > 1 && inner.Line != outer.Line {
				list = append(list, inner)
			}
		}
	}
	return list
}

// describe places a loop in the source. It reports false for one that nobody wrote, or that only the standard library has a part in.
func (fn *function) describe(l loop) (capture.Loop, bool) {
	if fn.isCompilers(l) {
		return capture.Loop{}, false
	}
	witnesses := fn.witnesses(l)
	owner := fn.owner(l, witnesses)
	lines := fn.lines(l, owner, witnesses)
	if len(lines) == 0 || isGenerated(owner[0]) || !slices.ContainsFunc(owner, fn.program.isUserCode) {
		return capture.Loop{}, false
	}
	forLine := fn.forLine(l, owner, lines)
	// The compiler repeats some earlier comparisons inside a loop, rather than keep their results.
	lines = slices.DeleteFunc(lines, func(line int) bool { return line < forLine })
	return capture.Loop{Function: owner[0].Function, File: owner[0].File, Line: forLine, Lines: lines, Empty: l.isEmpty()}, true
}

// owner returns the innermost scope that holds a loop.
func (fn *function) owner(l loop, witnesses []uint64) scope {
	owner := scope(fn.frames.At(witnesses[0]))
	for _, pc := range witnesses {
		owner = owner.shared(fn.frames.At(pc))
	}
	// An inlined function's loop may take in a little of the line that calls it, such as the load of an argument.
	// It still is that function's if it is entered there, and most of its code is there.
	entry := fn.entryJump(l)
	if len(entry) <= len(owner) || len(fn.lines(l, owner, witnesses)) > 1 {
		return owner
	}
	inside := 0
	for _, pc := range witnesses {
		if entry.holds(fn.frames.At(pc)) {
			inside++
		}
	}
	if 2*inside > len(witnesses) {
		return entry
	}
	return owner
}

// witnesses returns the addresses of the instructions of a loop whose lines can be believed: at least one.
func (fn *function) witnesses(l loop) []uint64 {
	var pcs []uint64
	for inst := range l.insts() {
		// A function that begins with a loop may begin with a NOP for its declaration.
		isDeclaration := inst.PC == fn.Entry && inst.Op == disasm.Nop
		if hasOwnLine(inst) && !isDeclaration {
			pcs = append(pcs, inst.PC)
		}
		// Any instruction may double as the mark of an inlined call, and then shows that the loop is around that call.
		for _, caller := range fn.frames.At(inst.PC)[1:] {
			if l.holds(caller.CallSite()) {
				pcs = append(pcs, caller.CallSite())
			}
		}
	}
	if len(pcs) == 0 {
		return []uint64{l.header.insts[0].PC}
	}
	slices.Sort(pcs)
	return slices.Compact(pcs)
}

// lines returns the lines of its owner that a loop has code at, from the first of the witnesses' to the last.
func (fn *function) lines(l loop, owner scope, witnesses []uint64) []int {
	var lines []int
	for _, pc := range witnesses {
		if line := owner.lineOf(fn.frames.At(pc)); line > 0 {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	first, last := slices.Min(lines), slices.Max(lines)
	for inst := range l.insts() {
		if line := owner.lineOf(fn.frames.At(inst.PC)); line > first && line < last {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return slices.Clone(slices.Compact(lines))
}

// entryJump returns the frames of the jump by which the compiler enters most loops, or nil. That jump is the for
// statement's, unless it only carries on from a branch at the same line, such as the exit of the loop before.
func (fn *function) entryJump(l loop) scope {
	if l.sharesHeader {
		return nil
	}
	for _, pred := range l.header.preds {
		if l.has(pred) || pred.last().Op != disasm.Jump {
			continue
		}
		frames := fn.frames.At(pred.last().PC)
		carriesOn := slices.ContainsFunc(pred.preds, func(b *block) bool { return fn.frames.At(b.last().PC)[0].Line == frames[0].Line })
		if !carriesOn {
			return frames
		}
	}
	return nil
}

// forLine estimates the line of a loop's for statement. A statement with a condition or a range has code
// inside the loop. A bare "for {" has none, and shows only by its entry jump, if at all.
func (fn *function) forLine(l loop, owner scope, lines []int) int {
	first := lines[0]
	if jump := fn.entryJump(l); jump != nil {
		line := owner.lineOf(jump)
		isBare := line < first && line > owner[0].StartLine
		if isBare || slices.Contains(lines, line) && fn.exitsAt(l, owner, line) {
			return line
		}
	}
	if l.sharesHeader || len(l.blocks) == 1 && l.isEmpty() || fn.exitsAt(l, owner, first) {
		return first
	}
	return max(first-1, owner[0].StartLine)
}

// exitsAt reports whether a test at a line can end the loop, other than by a panic.
func (fn *function) exitsAt(l loop, owner scope, line int) bool {
	for _, b := range l.blocks {
		for _, succ := range b.succs {
			leaves := !l.has(succ) && !fn.program.neverReturns(succ.last())
			if leaves && owner.lineOf(fn.frames.At(b.last().PC)) == line {
				return true
			}
		}
	}
	return false
}
