package symbols

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
)

const (
	// kernelStart is below every kernel address on amd64 and arm64, with five levels of page tables too.
	kernelStart = 0xff00_0000_0000_0000
	// kernelFile is perf's name for the kernel's mapping.
	kernelFile = "[kernel.kallsyms]"
	// maxKernelFunc is larger than any kernel function: a longer gap between symbols holds something else.
	maxKernelFunc = 128 << 10
	kernelPage    = 4 << 10
)

// kernelSymbols is the kernel's functions by address. It is empty when their addresses are hidden.
type kernelSymbols []kernelSymbol

type kernelSymbol struct {
	Range
	name string
}

func loadKernelSymbols() kernelSymbols {
	f, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil
	}
	defer f.Close()
	return parseKallsyms(f)
}

// parseKallsyms reads lines of "address type name [module]". They have no sizes, so a function is taken
// to end at the next symbol of its module, and the last one at the end of its page.
func parseKallsyms(r io.Reader) kernelSymbols {
	type entry struct {
		addr         uint64
		name, module string
		function     bool
	}
	var entries []entry
	for lines := bufio.NewScanner(r); lines.Scan(); {
		hex, rest, _ := strings.Cut(lines.Text(), " ")
		kind, rest, _ := strings.Cut(rest, " ")
		name, module, _ := strings.Cut(rest, "\t")
		addr, err := strconv.ParseUint(hex, 16, 64)
		code := strings.EqualFold(kind, "t") || strings.EqualFold(kind, "w")
		if err == nil && addr == 0 && code {
			return nil // kptr_restrict shows every address as zero
		}
		if err == nil && addr >= kernelStart {
			entries = append(entries, entry{addr, name, module, code && !isTextMarker(name)})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.addr, b.addr) })
	var symbols kernelSymbols
	for i, e := range entries {
		if !e.function {
			continue
		}
		if n := len(symbols) - 1; n >= 0 && symbols[n].Start == e.addr {
			if underscores(e.name) < underscores(symbols[n].name) {
				symbols[n].name = e.name
			}
			continue
		}
		end := e.addr&^(kernelPage-1) + kernelPage
		if n := slices.IndexFunc(entries[i:], func(next entry) bool { return next.addr > e.addr }); n >= 0 {
			if next := entries[i+n]; next.addr < end || next.module == e.module && next.addr-e.addr <= maxKernelFunc {
				end = next.addr
			}
		}
		symbols = append(symbols, kernelSymbol{Range{e.addr, end}, e.name})
	}
	return symbols
}

// isTextMarker reports whether a symbol marks the edge of a section, or the padding before a function.
func isTextMarker(name string) bool {
	return slices.Contains([]string{"_text", "_stext", "_etext", "_sinittext", "_einittext"}, name) ||
		strings.HasSuffix(name, "_text_start") || strings.HasSuffix(name, "_text_end") || strings.HasPrefix(name, "__pfx_")
}

func (k kernelSymbols) frames(addr uint64) []Frame {
	i := sort.Search(len(k), func(i int) bool { return k[i].Start > addr }) - 1
	if i < 0 || !k[i].Contains(addr) {
		return nil
	}
	return []Frame{nativeFrame(k[i].name)}
}
