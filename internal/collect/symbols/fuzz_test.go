package symbols

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv/toolchain"
)

// FuzzDamagedProgram overwrites a piece of a real program, or cuts it off there. Whole files as
// inputs would spend every mutation on bytes that are never read.
func FuzzDamagedProgram(f *testing.F) {
	program := toolchain.Current(f).Build(f, targetDir, toolchain.Mode{PIE: true})
	whole, b := must(os.ReadFile(program)), openBinary(f, program)
	main, _ := b.FuncNamed("main.main")
	tree, _ := b.element(main.funcdata, funcdataInlineTree)
	relocations, _ := relocationTable(b.ELF)
	parts := []uint64{0, le.Uint64(whole[0x28:]), b.ELF.SectionByType(elf.SHT_SYMTAB).Offset, b.ELF.SectionByType(elf.SHT_DYNAMIC).Offset, b.ELF.SectionByType(elf.SHT_NOTE).Offset}
	t := &b.table
	for _, addr := range []uint64{
		b.Module.Addr, relocations, t.funcNames.Start - 96, t.units.Start, t.index.Start, t.index.End - 256,
		main.pcdata.Start - uint64(t.funcSize), t.pcTables.Start + uint64(main.pcSP), t.pcTables.Start + uint64(main.pcLine), b.Module.GoFunc + uint64(tree),
	} {
		parts = append(parts, fileOffset(b, addr))
	}
	for part := range parts {
		for _, damage := range [][]byte{nil, make([]byte, 64), bytes.Repeat([]byte{0xff}, 64), bytes.Repeat([]byte{0x7f}, 8)} {
			f.Add(uint8(part), uint16(8), damage)
			f.Add(uint8(part), uint16(136), damage)
		}
	}

	f.Fuzz(func(t *testing.T, part uint8, offset uint16, damage []byte) {
		at := min(int(parts[int(part)%len(parts)])+int(offset%4096), len(whole))
		file := whole[:at]
		if len(damage) > 0 {
			file = whole
			original := slices.Clone(whole[at:min(at+len(damage), len(whole))])
			copy(whole[at:], damage)
			defer copy(whole[at:], original)
		}
		im, err := newImage(bytes.NewReader(file))
		if err != nil {
			return
		}
		im.frames(0)
		damaged, err := im.goBinary()
		if err != nil {
			return
		}
		for pc := main.Entry; pc < main.End; pc += 16 {
			damaged.SPDelta(pc)
			if f, ok := damaged.FuncAt(pc); ok {
				damaged.Wrapped(f)
				if pc < f.Entry || pc >= f.End {
					t.Fatalf("%#x is not in %+v", pc, f)
				}
			}
			if frames := im.frames(pc); slices.ContainsFunc(frames, func(f Frame) bool { return f.Function == "" || f.Line < 0 }) {
				t.Fatalf("%#x is %+v", pc, frames)
			}
		}
	})
}
