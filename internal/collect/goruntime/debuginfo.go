package goruntime

import (
	"debug/dwarf"
	"debug/elf"
	"slices"
	"strings"
	"sync"
)

// maxDebugSection bounds what is decompressed. The largest section of a 100 MB program is a quarter of this.
const maxDebugSection = 128 << 20

// debugInfo finds globals by name in a binary that is not stripped: variables in the symbol table,
// and their fields in DWARF. Each is read when first needed, since both grow with the program.
type debugInfo struct {
	variables func() map[string]field
	types     func() map[string]dwarf.Type
}

func newDebugInfo(file *elf.File) debugInfo {
	return debugInfo{
		variables: sync.OnceValue(func() map[string]field { return runtimeVariables(file) }),
		types:     sync.OnceValue(func() map[string]dwarf.Type { return variableTypes(file) }),
	}
}

// find returns where a global such as "sched.gFree.n" is, if it has the expected size.
func (d debugInfo) find(name string, size uint64) (uint64, bool) {
	path := strings.Split(name, ".")
	found, ok := d.variables()[path[0]]
	if !ok {
		return 0, false
	}
	if len(path) > 1 {
		t := d.types()[path[0]]
		for _, member := range path[1:] {
			f := memberOf(t, member)
			if f == nil {
				return 0, false
			}
			t, found = f.Type, field{found.offset + uint64(f.ByteOffset), uint64(f.Type.Size())}
		}
	}
	return found.offset, found.size == size || size == anySize
}

func memberOf(t dwarf.Type, name string) *dwarf.StructField {
	const maxTypedefs = 8 // Go writes one or two; this ends a cycle.
	for range maxTypedefs {
		if named, ok := t.(*dwarf.TypedefType); ok {
			t = named.Type
		}
	}
	if s, ok := t.(*dwarf.StructType); ok {
		if i := slices.IndexFunc(s.Field, func(f *dwarf.StructField) bool { return f.Name == name }); i >= 0 {
			return s.Field[i]
		}
	}
	return nil
}

// wanted returns the name of a variable without "runtime.", and whether a recipe needs it.
func wanted(symbol string) (string, bool) {
	name, ok := strings.CutPrefix(symbol, "runtime.")
	return name, ok && slices.ContainsFunc(recipes[:], func(r recipe) bool {
		variable, _, _ := strings.Cut(r.name, ".")
		return variable == name
	})
}

// ignorePanic is deferred around the debug packages, which are documented to panic on some malformed files.
// Such a file then has no debug information.
func ignorePanic() { _ = recover() }

func runtimeVariables(file *elf.File) map[string]field {
	defer ignorePanic()
	list, _ := file.Symbols()
	variables := map[string]field{}
	for _, s := range list {
		if elf.ST_TYPE(s.Info) != elf.STT_OBJECT {
			continue
		}
		if name, ok := wanted(s.Name); ok {
			variables[name] = field{s.Value, s.Size}
		}
	}
	return variables
}

// variableTypes does without File.DWARF, which would also decompress the line and location tables.
func variableTypes(file *elf.File) map[string]dwarf.Type {
	defer ignorePanic()
	section := func(name string) []byte {
		s := file.Section(".debug_" + name)
		if s == nil || s.Size > maxDebugSection {
			return nil
		}
		data, _ := s.Data()
		return data
	}
	data, err := dwarf.New(section("abbrev"), nil, nil, section("info"), nil, nil, nil, section("str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets"} {
		if data.AddSection(".debug_"+name, section(name)) != nil {
			return nil
		}
	}

	types := map[string]dwarf.Type{}
	for r := data.Reader(); ; {
		e, err := r.Next()
		if e == nil || err != nil {
			return types
		}
		symbol, _ := e.Val(dwarf.AttrName).(string)
		if e.Tag == dwarf.TagCompileUnit && symbol == "runtime" {
			continue
		}
		r.SkipChildren()
		if offset, ok := e.Val(dwarf.AttrType).(dwarf.Offset); ok && e.Tag == dwarf.TagVariable {
			if name, ok := wanted(symbol); ok {
				types[name], _ = data.Type(offset)
			}
		}
	}
}
