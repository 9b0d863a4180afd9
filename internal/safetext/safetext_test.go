package safetext

import (
	"testing"
	"unicode"
	"unicode/utf8"
)

var cases = []struct{ in, want string }{
	{"", ""},
	{`plain C:\dir "x"`, `plain C:\dir "x"`},
	{"工作线程 é \ufffd", "工作线程 é \ufffd"},
	{"a\nb\r\tc", `a\nb\r\tc`},
	{"\x1b[2J\x00\x7f", `\x1b[2J\x00\x7f`},
	{"\u009b31m", `\u009b31m`},
	{"\x9b31m", `\x9b31m`},
	{"a\u202eb\u2066c\u2028", `a\u202eb\u2066c\u2028`},
	{"工\xe4\xbd", `工\xe4\xbd`},
}

func TestEscapes(t *testing.T) {
	for _, c := range cases {
		if got := String(c.in); got != c.want {
			t.Errorf("String(%q) = %q, want %q", c.in, got, c.want)
		}
		if got := string(Append([]byte("> "), c.in)); got != "> "+c.want {
			t.Errorf("Append(%q) = %q, want %q", c.in, got, "> "+c.want)
		}
	}
}

func TestCleanTextIsNotCopied(t *testing.T) {
	buf := make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() { buf = Append(buf[:0], String("工作 worker")) }); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}

func FuzzString(f *testing.F) {
	for _, c := range cases {
		f.Add(c.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		got := String(in)
		if !utf8.ValidString(got) || String(got) != got {
			t.Fatalf("String(%q) = %q, which is not safe", in, got)
		}
		for _, r := range got {
			if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
				t.Fatalf("String(%q) keeps %U", in, r)
			}
		}
	})
}
