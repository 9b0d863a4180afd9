package machinecode

import (
	"slices"

	"github.com/gowhy/gowhy/internal/collect/disasm"
)

// isCompilers reports whether the compiler made a loop out of something that is none in the source.
// Listing it would make the calls on its line seem to be in a loop.
func (fn *function) isCompilers(l loop) bool {
	stores := false
	line := fn.frames.At(l.header.last().PC)[0].Line
	for inst := range l.insts() {
		if inst.Op == disasm.Call || hasOwnLine(inst) && fn.frames.At(inst.PC)[0].Line != line {
			return false
		}
		stores = stores || inst.Op == disasm.Store
	}
	clearsOrCopies := stores && len(l.blocks) == 1
	return clearsOrCopies || fn.probesTypeCache(l)
}

// probesTypeCache recognises the search that a type switch or a conversion between interfaces
// begins with since Go 1.22. When it misses, it leaves the loop to call the runtime.
func (fn *function) probesTypeCache(l loop) bool {
	for _, b := range l.blocks {
		for _, succ := range b.succs {
			call := slices.IndexFunc(succ.insts, func(inst disasm.Inst) bool { return inst.Op == disasm.Call })
			if call < 0 {
				continue
			}
			callee := fn.program.calleeName(succ.insts[call].Value)
			if callee == "runtime.typeAssert" || callee == "runtime.interfaceSwitch" {
				return true
			}
		}
	}
	return false
}
