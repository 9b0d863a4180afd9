package profiles

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
)

// A Class says whose code a function is.
type Class uint8

// The classes.
const (
	User       Class = iota // the main module, and all but the kernel in a profile that is not Go's
	Dependency              // any other module
	Library                 // the standard library and C
	Runtime
	GC
	Kernel
)

// String returns the class's name in JSON. Scripts rely on a dependency being a "library" there; Owner tells the two apart.
func (c Class) String() string {
	return [...]string{User: "user", Dependency: "library", Library: "library", Runtime: "runtime", GC: "gc", Kernel: "kernel"}[c]
}

// Owner returns whose code the functions of a class are.
func (c Class) Owner() stacks.Owner {
	switch c {
	case User:
		return stacks.Main
	case Dependency:
		return stacks.Dependency
	}
	return stacks.Standard
}

var (
	runtimePrefixes = []string{"runtime.", "runtime/internal/", "internal/runtime/", "type:.", "type..", "gogo", "aeshashbody", "memeqbody", "cmpbody", "indexbytebody"}
	// gcPrefixes start the GC's work. What the runtime does below them is the GC's too.
	gcPrefixes = []string{
		"runtime.gc", "runtime.GC", "runtime._GC", "gcWriteBarrier", "runtime.bgsweep", "runtime.bgscavenge", "runtime.sweepone", "runtime.markroot",
		"runtime.scanobject", "runtime.scanObject", "runtime.scanSpan", "runtime.scanblock", "runtime.scanstack", "runtime.greyobject", "runtime.(*gcWork).",
		"runtime.(*sweepLocked).", "runtime.tryDeferToSpanScan", "runtime.wbBuf", "runtime.wbMove", "runtime.wbZero", "runtime.bulkBarrier",
	}
)

func (p *Profile) classify(code *stacks.Code) {
	isGo := false
	frames := make(stacks.Stack, len(p.Functions))
	for i, f := range p.Functions {
		frames[i] = &stacks.Frame{Function: f.Name, File: f.File}
		isGo = isGo || frames[i].Is("runtime.", "main.")
	}
	code.Learn(frames)
	for i, frame := range frames {
		switch f := &p.Functions[i]; {
		case f.Class == Kernel:
		case frame.Is(gcPrefixes...):
			f.Class = GC
		case !isGo:
		case frame.Is(runtimePrefixes...):
			f.Class = Runtime
		case code.Owner(frame) == stacks.Standard:
			f.Class = Library
		case code.Owner(frame) == stacks.Dependency:
			f.Class = Dependency
			f.Module = code.ModuleOf(frame)
			if p.Compared {
				f.Module.Version = ""
			}
		}
	}
}

// mainModule returns the path of the main module, from the first replica that knows it.
func (c *Catalog) mainModule() string {
	for _, r := range c.replicas {
		if r.Process.Module != "" {
			return r.Process.Module
		}
	}
	return ""
}

// readDependencies returns the modules that the first replica with a readable list was built from.
func (c *Catalog) readDependencies() (modules []stacks.Module) {
	for _, r := range c.replicas {
		for _, part := range r.Of(capture.Code) {
			var code capture.MachineCode
			if part.DecodeJSON(&code) != nil {
				continue
			}
			for _, m := range code.Modules {
				modules = append(modules, stacks.Module(m))
			}
			return modules
		}
	}
	return nil
}
