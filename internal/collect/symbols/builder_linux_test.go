package symbols

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/pprofbuild"
)

func TestBuilder(t *testing.T) {
	program := cgoTarget(t)
	tg := start(t, exec.Command(program))
	p := tg.open(t)
	const kernel = 0xffffffff81000000
	p.kernel = func() kernelSymbols {
		return kernelSymbols{{addr: kernel, name: "first"}, {addr: kernel + 16, name: "second"}}
	}
	entry := func(name string) uint64 {
		f, _ := must(p.Go()).FuncNamed(name)
		return f.Entry + p.Bias()
	}
	leaf, caller, wrapper := entry("main.started"), entry("main.main")+1, entry("main.(*value).run")+1
	const perfUser = 1<<64 - 512

	b := NewBuilder(p, countType)
	for i, c := range []struct {
		stack []uint64
		want  string
	}{
		{[]uint64{kernel + 16, kernel + 16, perfUser, leaf, caller}, "second first main.started main.main"},
		{[]uint64{leaf, wrapper, caller, entry("runtime.goexit") + 1}, "main.started main.main"},
		{[]uint64{entry("runtime.gopanic"), wrapper, caller}, "runtime.gopanic main.(*value).run main.main"},
		{[]uint64{wrapper}, "main.(*value).run"},
		{[]uint64{entry("runtime.asyncPreempt"), leaf, caller}, "runtime.asyncPreempt main.started main.main"},
		{[]uint64{b.Named("[unseen]"), leaf, b.Named("[cut]")}, "[unseen] main.started [cut]"},
		{[]uint64{tg.addr("libc"), 12, kernel + 8}, "getenv"},
	} {
		b.Add(Sample{Stack: c.stack, Values: []int64{1}})
		var names []string
		for _, f := range framesOf(saved(t, b).Sample[i]) {
			names = append(names, f.Function)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	for _, thread := range []string{"a", "b", "a"} {
		b.Add(Sample{Stack: []uint64{leaf}, Values: []int64{10}, Labels: map[string]string{"thread": thread}, NumLabels: map[string]int64{"bytes": 8}})
	}

	result := saved(t, b)
	if s := result.Sample[7:]; len(s) != 2 || s[0].Value[0] != 20 || s[0].Label["thread"][0] != "a" || s[1].NumLabel["bytes"][0] != 8 {
		t.Errorf("labelled samples:\n%v", result)
	}
	if main := result.Mapping[0]; main.File != program || main.BuildID == "" || result.Sample[0].Location[0].Mapping.File != pprofbuild.KernelFile {
		t.Errorf("mappings:\n%v", result)
	}
}
