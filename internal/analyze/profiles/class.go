package profiles

import "github.com/gowhy/gowhy/internal/analyze/stacks"

// A Class says whose code a function is.
type Class uint8

// The classes.
const (
	User    Class = iota
	Library       // the standard library, dependencies and C
	Runtime
	GC
	Kernel
)

func (c Class) String() string { return [...]string{"user", "library", "runtime", "gc", "kernel"}[c] }

var (
	runtimePrefixes = []string{"runtime.", "runtime/internal/", "internal/runtime/", "type:.", "type..", "gogo", "aeshashbody", "memeqbody", "cmpbody", "indexbytebody"}
	// gcPrefixes start the GC's work. What the runtime does below them is the GC's too.
	gcPrefixes = []string{
		"runtime.gc", "runtime.GC", "runtime._GC", "gcWriteBarrier", "runtime.bgsweep", "runtime.bgscavenge", "runtime.sweepone", "runtime.markroot",
		"runtime.scanobject", "runtime.scanObject", "runtime.scanSpan", "runtime.scanblock", "runtime.scanstack", "runtime.greyobject", "runtime.(*gcWork).",
		"runtime.(*sweepLocked).", "runtime.tryDeferToSpanScan", "runtime.wbBuf", "runtime.wbMove", "runtime.wbZero", "runtime.bulkBarrier",
	}
)

func (p *Profile) classify(module string) {
	code, isGo := stacks.Code{Module: module}, false
	frames := make(stacks.Stack, len(p.Functions))
	for i, f := range p.Functions {
		frames[i] = &stacks.Frame{Function: f.Name, File: f.File}
		isGo = isGo || frames[i].Is("runtime.", "main.")
	}
	code.Learn(frames)
	for i, f := range frames {
		switch class := &p.Functions[i].Class; {
		case *class == Kernel:
		case f.Is(gcPrefixes...):
			*class = GC
		case isGo && f.Is(runtimePrefixes...):
			*class = Runtime
		case isGo && code.Owner(f) != stacks.Main:
			*class = Library
		}
	}
}
