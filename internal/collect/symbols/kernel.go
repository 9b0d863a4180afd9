package symbols

import (
	"bufio"
	"cmp"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unique"
)

const (
	// kernelStart is below every kernel address on amd64 and arm64, with five levels of page tables too.
	kernelStart = 0xff00_0000_0000_0000
	// maxKernelFunc is larger than any kernel function: a longer gap between symbols holds something else.
	maxKernelFunc = 128 << 10
	kernelPage    = 4 << 10
)

// kernelSymbols is the kernel's symbols, one for each address, in order. It is empty when the addresses are hidden.
type kernelSymbols []kernelSymbol

type kernelSymbol struct {
	addr   uint64
	name   string // "" if what starts here is not a function
	module unique.Handle[string]
}

func loadKernelSymbols() kernelSymbols {
	f, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil
	}
	defer f.Close()
	return parseKallsyms(f)
}

// parseKallsyms reads lines of "address type name [module]".
func parseKallsyms(r io.Reader) kernelSymbols {
	var symbols kernelSymbols
	for lines := bufio.NewScanner(r); lines.Scan(); {
		hex, rest, _ := strings.Cut(lines.Text(), " ")
		kind, rest, _ := strings.Cut(rest, " ")
		name, module, _ := strings.Cut(rest, "\t")
		addr, err := strconv.ParseUint(hex, 16, 64)
		code := strings.ContainsAny(kind, "tTwW")
		if err == nil && addr == 0 && code {
			return nil // kptr_restrict shows every address as zero
		}
		if !code || isTextMarker(name) {
			name = ""
		}
		if err == nil && addr >= kernelStart {
			symbols = append(symbols, kernelSymbol{addr, name, unique.Make(module)})
		}
	}
	// Of the names for one address, keep the plainest.
	rank := func(s kernelSymbol) int {
		if s.name == "" {
			return math.MaxInt
		}
		return underscores(s.name)
	}
	slices.SortStableFunc(symbols, func(a, b kernelSymbol) int { return cmp.Or(cmp.Compare(a.addr, b.addr), cmp.Compare(rank(a), rank(b))) })
	return slices.CompactFunc(symbols, func(a, b kernelSymbol) bool { return a.addr == b.addr })
}

// isTextMarker reports whether a symbol marks the edge of a section, or the padding before a function.
func isTextMarker(name string) bool {
	return slices.Contains([]string{"_text", "_stext", "_etext", "_sinittext", "_einittext"}, name) ||
		strings.HasSuffix(name, "_text_start") || strings.HasSuffix(name, "_text_end") || strings.HasPrefix(name, "__pfx_")
}

// frames has no sizes to go by. It takes a function to end at the next symbol of its module,
// and a module's last function at the end of its page.
func (k kernelSymbols) frames(addr uint64) []Frame {
	next := sort.Search(len(k), func(i int) bool { return k[i].addr > addr })
	if next == 0 || k[next-1].name == "" {
		return nil
	}
	s := k[next-1]
	bounded := next < len(k) && k[next].module == s.module && k[next].addr-s.addr <= maxKernelFunc
	if !bounded && addr/kernelPage != s.addr/kernelPage {
		return nil
	}
	return []Frame{nativeFrame(s.name)}
}
