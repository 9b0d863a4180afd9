package symbols

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/testenv/toolchain"
)

func TestAgreesWithTheTargetsRuntime(t *testing.T) {
	toolchain.Each(t, func(t *testing.T, tc toolchain.Toolchain) {
		for _, mode := range toolchain.Modes {
			t.Run(mode.Name, func(t *testing.T) {
				tg := start(t, exec.Command(tc.Build(t, targetDir, mode), "instructions"))
				p := tg.open(t)
				tg.stop() // symbols must outlive the process
				b, err := p.Go()
				if err != nil {
					t.Fatal(err)
				}
				if b.release != tc.Release || (p.Bias() != 0) != mode.PIE {
					t.Errorf("version %s, bias %#x", b.GoVersion, p.Bias())
				}
				checkInstructions(t, tg, p, b)
				checkStack(t, tg, p, tc)
				checkFrameSize(t, tg, p, b)
				checkData(t, tg, p, b)
				checkFuncs(t, b)
				if mode.External {
					checkC(t, tg, p, mode)
				}
			})
		}
	})
}

// describe formats a frame as the target does, whose runtime hides type arguments.
func describe(f Frame) string {
	if i, j := strings.Index(f.Function, "["), strings.LastIndex(f.Function, "]"); i >= 0 && j > i {
		f.Function = f.Function[:i] + "[...]" + f.Function[j+1:]
	}
	return fmt.Sprintf("%s %s:%d %d", f.Function, f.File, f.Line, f.StartLine)
}

func checkInstructions(t *testing.T, tg *target, p *Process, b *Binary) {
	inlined := 0
	for _, line := range tg.said["pc"] {
		pc, entry, want := number(line[0]), number(line[1]), slices.Clone(line[2:])
		outer, _ := b.FuncAt(pc - p.Bias())
		if outer.Entry+p.Bias() != entry {
			t.Fatalf("%#x is in %+v, want the entry %#x", pc, outer, entry)
		}
		frames := p.Frames(pc)
		if outer.Wrapper && !b.AtLeast("go1.21") && len(want) == len(frames)+1 {
			want = want[:len(frames)] // its tracebacks drop the outermost wrapper, but the function that the target asks does not
		}
		if len(want) == 0 && len(frames) == 1 && frames[0].Wrapper {
			continue
		}
		for i := range min(len(want), len(frames)) {
			if strings.HasPrefix(want[i], " ") { // the runtime takes the first name in its table for no name
				want[i] = b.memory.cString(b.table.funcNames, 0) + want[i]
			}
		}
		var got []string
		for i, f := range frames {
			got = append(got, describe(f))
			if i < len(want) && strings.HasPrefix(want[i], f.Function+" ") {
				got[i] = fmt.Sprintf("%s %s:%d %d", f.Function, f.File, f.Line, f.StartLine) // older runtimes hide less
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%#x:\n got %q\nwant %q", pc, got, want)
		}
		if len(want) > 1 {
			inlined++
		}
	}
	t.Logf("%d addresses agree, %d of them in inlined calls", len(tg.said["pc"]), inlined)
	if inlined < 1000 {
		t.Error("too few inlined calls were compared")
	}
}

func framesOf(s *profile.Sample) (frames []Frame) {
	for _, l := range s.Location {
		for _, line := range l.Line {
			f := line.Function
			frames = append(frames, Frame{Function: f.Name, File: f.Filename, Line: int(line.Line), StartLine: int(f.StartLine)})
		}
	}
	return frames
}

// saved returns the builder's profile as another program would read it.
func saved(t *testing.T, b *Builder) *profile.Profile {
	t.Helper()
	var file bytes.Buffer
	if err := b.Profile().Write(&file); err != nil {
		t.Fatal(err)
	}
	return must(profile.Parse(&file))
}

var countType = &profile.ValueType{Type: "samples", Unit: "count"}

func checkStack(t *testing.T, tg *target, p *Process, tc toolchain.Toolchain) {
	var logical, physical []uint64
	var want, got []string
	for _, line := range tg.said["caller"] {
		logical, want = append(logical, number(line[0])), append(want, line[1])
	}
	builder := NewBuilder(p, countType)
	builder.Add(Sample{Stack: logical, Kind: Logical, Values: []int64{1}})
	sample := saved(t, builder).Sample[0]
	frames := framesOf(sample)
	for _, f := range frames {
		got = append(got, describe(f))
	}
	if want = want[:len(want)-1]; !slices.Equal(got, want) { // profiles leave out runtime.goexit
		t.Fatalf("stack:\n got %q\nwant %q", got, want)
	}
	if lines := sample.Location[2].Line; len(lines) != 3 || lines[0].Function.Name != "main.inner" {
		t.Errorf("main.inner and main.outer are not inlined in their caller's location: %q", got)
	}
	if name := frames[1].Function; tc.AtLeast("go1.21") && !strings.Contains(name, "ThirdOfManyFieldsWithLongNames") {
		t.Errorf("the generic name is shortened: %s", name)
	}

	for _, l := range sample.Location {
		physical = append(physical, l.Address+1)
	}
	builder.Add(Sample{Stack: physical, Kind: Returns, Values: []int64{2}})
	if samples := saved(t, builder).Sample; len(samples) != 1 || samples[0].Value[0] != 3 {
		t.Errorf("return addresses give another stack than logical ones: %v", samples)
	}
}

func checkFrameSize(t *testing.T, tg *target, p *Process, b *Binary) {
	want := int(number(tg.said["frame"][0][1]))
	if runtime.GOARCH == "amd64" {
		want -= wordSize // the call pushes the return address
	}
	if got, ok := b.SPDelta(tg.addr("frame") - p.Bias()); !ok || got != want {
		t.Errorf("SPDelta is %d, %v; want %d", got, ok, want)
	}
}

func checkData(t *testing.T, tg *target, p *Process, b *Binary) {
	addr, want := tg.addr("pointer")-p.Bias(), number(tg.said["pointer"][0][1])-p.Bias()
	var word [wordSize]byte
	if err := b.ReadAt(word[:], addr); err != nil || le.Uint64(word[:]) != want || !b.Module.Data.Contains(addr) {
		t.Errorf("the pointer at %#x is %x, %v; want %#x, in %x", addr, word, err, want, b.Module.Data)
	}
}

func checkC(t *testing.T, tg *target, p *Process, mode toolchain.Mode) {
	wantName(t, p, tg.addr("libc")+1, "getenv")
	if mode.Stripped {
		wantName(t, p, tg.addr("local")+1, "")
		return
	}
	wantName(t, p, tg.addr("local")+1, "local")
	wantName(t, p, tg.addr("mangled")+1, "shape::area")
}
