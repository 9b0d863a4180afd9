package symbols

import (
	"strings"
	"testing"
)

func TestKallsyms(t *testing.T) {
	symbols := parseKallsyms(strings.NewReader(`0000000000000000 A fixed_percpu_data
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000100 T __pi_memcpy
ffffffff81000100 T memcpy
ffffffff81000200 t __pfx_long
ffffffff81000210 t long
ffffffff81003000 T _etext
ffffffff81004000 D jiffies
ffffffffc0002000 t other_first	[other]
ffffffffc0000000 t module_last	[module]
`))
	for addr, want := range map[uint64]string{
		0xffffffff80ffffff: "", 0xffffffff81000000: "startup_64", 0xffffffff810001ff: "memcpy", 0xffffffff81000200: "",
		0xffffffff81002fff: "long", 0xffffffff81003000: "", 0xffffffff81004001: "",
		0xffffffffc0000010: "module_last", 0xffffffffc0001010: "", 0xffffffffc0002010: "other_first", 0xffffffffc0100000: "",
	} {
		if got := append(symbols.frames(addr), Frame{})[0].Function; got != want {
			t.Errorf("%#x is %q, want %q", addr, got, want)
		}
	}
	if hidden := parseKallsyms(strings.NewReader("0000000000000000 T _stext\n0000000000000000 T memcpy\n")); len(hidden) != 0 {
		t.Errorf("hidden addresses give %v", hidden)
	}
}
