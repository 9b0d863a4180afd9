package flame

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/profiles"
	"github.com/gowhy/gowhy/internal/fileformat"
	"github.com/gowhy/gowhy/internal/safetext"
)

// Folded writes one line for each distinct stack, sorted. A comparison has two counts on a
// line, the base's first, as flamegraph.pl reads them. The format cannot hold a semicolon in a name; it becomes a colon.
func Folded(w io.Writer, p *profiles.Profile, inverted bool) error {
	names := make([]string, len(p.Functions))
	for i, f := range p.Functions {
		if names[i] = strings.ReplaceAll(safetext.String(f.Name), ";", ":"); f.Class == profiles.Kernel {
			names[i] += fileformat.KernelSuffix
		}
	}
	sums := map[string]profiles.Weight{}
	var frames []string
	for _, s := range p.Samples {
		frames = frames[:0]
		for _, frame := range s.Stack {
			frames = append(frames, names[p.Frames[frame].Function])
		}
		if !inverted {
			slices.Reverse(frames)
		}
		stack := strings.Join(frames, ";")
		sums[stack] = profiles.Weight{Value: sums[stack].Value + s.Value, Base: sums[stack].Base + s.Base}
	}
	out := bufio.NewWriter(w)
	for _, stack := range slices.Sorted(maps.Keys(sums)) {
		if p.Compared || p.Delta {
			fmt.Fprintln(out, stack, sums[stack].Base, sums[stack].Value)
		} else {
			fmt.Fprintln(out, stack, sums[stack].Value)
		}
	}
	return out.Flush()
}
