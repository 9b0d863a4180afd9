package goruntime

import (
	"debug/elf"
	"maps"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/collect/symbols"
)

// addrs is a set of link-time addresses.
type addrs map[uint64]bool

func (a addrs) filter(keep func(uint64) bool) addrs {
	out := maps.Clone(a)
	maps.DeleteFunc(out, func(addr uint64, _ bool) bool { return !keep(addr) })
	return out
}

func (a addrs) and(others ...addrs) addrs {
	for _, b := range others {
		a = a.filter(func(addr uint64) bool { return b[addr] })
	}
	return a
}

func (a addrs) without(b addrs) addrs { return a.filter(func(addr uint64) bool { return !b[addr] }) }

// firstOfPair keeps the addresses whose next word is in the set too.
func (a addrs) firstOfPair() addrs { return a.and(a.plus(-word)) }

func (a addrs) or(b addrs) addrs {
	out := addrs{}
	maps.Copy(out, a)
	maps.Copy(out, b)
	return out
}

func (a addrs) plus(offset int64) addrs {
	out := addrs{}
	for addr := range a {
		out[addr+uint64(offset)] = true
	}
	return out
}

// only returns the set's one address. A choice between several would be a guess.
func (a addrs) only() (uint64, bool) {
	for addr := range a {
		return addr, len(a) == 1
	}
	return 0, false
}

// runtimeCode answers which globals the functions of package runtime use. Names leave out "runtime.".
type runtimeCode struct {
	binary    *symbols.Binary
	funcs     map[string]symbols.Func
	names     map[uint64]string // in full, by entry, with the packages that the runtime imports
	receivers map[string]uint64 // of the methods that are called on a known global
	uses      map[string][]use
}

const (
	// maxListed is several times the functions of the runtime and of all that the linker puts before it.
	maxListed = 20_000
	// pastRuntime is how many functions of other packages in a row show that the runtime's are over.
	pastRuntime = 200
	// maxFuncSize is ten times the largest function that a recipe names.
	maxFuncSize = 128 << 10
)

func newRuntimeCode(b *symbols.Binary) *runtimeCode {
	c := &runtimeCode{b, map[string]symbols.Func{}, map[uint64]string{}, map[string]uint64{}, map[string][]use{}}
	c.listFuncs()
	c.findReceiver(controller, "init", "gcinit")
	c.findReceiver(limiter, "resetCapacity", "procresize")
	return c
}

// findReceiver finds the one variable of a type, from a call of one of its methods, and notes it for all of them.
func (c *runtimeCode) findReceiver(typePrefix, method, caller string) {
	addr, ok := c.passes(caller, typePrefix+method).only()
	for name := range c.funcs {
		if ok && strings.HasPrefix(name, typePrefix) {
			c.receivers[name] = addr
		}
	}
}

// listFuncs reads the start of the function table, where the runtime is. Looking a name up instead would read
// the whole table whenever that function is absent, and recipes name functions that only some builds have.
func (c *runtimeCode) listFuncs() {
	const alignment = 16
	pc, others := c.binary.Module.Text.Start, 0
	for range maxListed {
		f, ok := c.binary.FuncAt(pc)
		if !ok {
			pc += alignment
			continue
		}
		pc, c.names[f.Entry] = f.End, f.Name
		others++
		if name, ok := strings.CutPrefix(f.Name, "runtime."); ok {
			others = 0
			if _, listed := c.funcs[name]; !listed { // An ABI wrapper has the same name, and comes later.
				c.funcs[name] = f
			}
		}
		if _, sawAssembly := c.funcs["goexit"]; sawAssembly && others > pastRuntime {
			return
		}
	}
}

func (c *runtimeCode) usesOf(name string) []use {
	if uses, ok := c.uses[name]; ok {
		return uses
	}
	f, ok := c.funcs[name]
	if !ok || f.End-f.Entry > maxFuncSize {
		return nil
	}
	code := make([]byte, f.End-f.Entry)
	if c.binary.ReadAt(code, f.Entry) != nil {
		return nil
	}
	decode := usesAMD64
	if c.binary.ELF.Machine == elf.EM_AARCH64 {
		decode = usesARM64
	}
	uses := decode(code, f.Entry, c.receivers[name])
	for i, u := range uses {
		if u.kind == passes {
			uses[i] = asAtomic(u, c.names[u.callee])
		}
	}
	c.uses[name] = uses
	return uses
}

// asAtomic turns the call of a method such as atomic.(*Uint64).Load, which a build without inlining has,
// into the load or store that other builds have in its place.
func asAtomic(u use, callee string) use {
	_, method, ok := strings.Cut(callee, "/atomic.(*")
	if !ok {
		return u
	}
	typeName, operation, _ := strings.Cut(method, ").")
	u.kind, u.size = stores, word
	if strings.HasPrefix(operation, "Load") {
		u.kind = loads
	}
	switch typeName {
	case "Int32", "Uint32":
		u.size = 4
	case "Bool", "Uint8":
		u.size = 1
	}
	return u
}

// globals returns the addresses of variables in those uses, by any of the functions, that match.
func (c *runtimeCode) globals(funcs []string, match func(use) bool) addrs {
	found := addrs{}
	for _, name := range funcs {
		for _, u := range c.usesOf(name) {
			if match(u) && isVariable(c.binary, u.addr) {
				found[u.addr] = true
			}
		}
	}
	return found
}

func isVariable(b *symbols.Binary, addr uint64) bool {
	m := &b.Module
	return m.NoPtrData.Contains(addr) || m.Data.Contains(addr) || m.BSS.Contains(addr) || m.NoPtrBSS.Contains(addr)
}

func (c *runtimeCode) loads(size int, funcs ...string) addrs {
	return c.globals(funcs, func(u use) bool { return u.kind == loads && u.size == size })
}

func (c *runtimeCode) stores(size int, funcs ...string) addrs {
	return c.globals(funcs, func(u use) bool { return u.kind == stores && u.size == size })
}

func (c *runtimeCode) points(funcs ...string) addrs {
	return c.globals(funcs, func(u use) bool { return u.kind == points })
}

// passes returns the globals that caller gives as the first argument to any of the callees.
func (c *runtimeCode) passes(caller string, callees ...string) addrs {
	return c.globals([]string{caller}, func(u use) bool {
		return u.kind == passes && slices.Contains(callees, strings.TrimPrefix(c.names[u.callee], "runtime."))
	})
}
