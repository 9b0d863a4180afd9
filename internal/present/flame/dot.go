package flame

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/profiles"
	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/internal/units"
)

// maxDotLabel keeps one C++ name from setting the width of the whole graph.
const maxDotLabel = 80

// Dot writes the call graph of at most limit functions for Graphviz. A box's text
// grows with what the function spends itself, and an arrow with what passes along it.
func Dot(w io.Writer, p *profiles.Profile, limit int) error {
	g, out := p.Graph(limit), bufio.NewWriter(w)
	heading := []string{p.Heading()}
	if g.Omitted > 0 {
		heading = append(heading, units.Plural(g.Omitted, "light function")+" left out; a dashed call passes through them")
	}
	fmt.Fprintf(out, "digraph profile {\nlabel=%s labelloc=t fontname=Helvetica\n", dotString(heading...))
	fmt.Fprintln(out, `node [shape=box style="filled,rounded" color="#5d6675" fontname=Helvetica]`)
	fmt.Fprintln(out, `edge [color="#5d6675" fontname=Helvetica fontsize=10]`)
	differs := p.Compared || p.Delta
	amount := func(w profiles.Weight) string {
		if differs {
			return fmt.Sprintf("%s (%s to %s)", p.FormatChange(w.Change()), p.Format(w.Base), p.Format(w.Value))
		}
		return p.Describe(w)
	}
	part := func(w profiles.Weight) float64 { return float64(w.Size()) / float64(p.Total.Size()) }
	for i, n := range g.Nodes {
		color := classColor(n.Class, n.Name)
		if differs {
			color = changeColor(float64(n.Cum.Base), float64(n.Cum.Value))
		}
		fmt.Fprintf(out, "n%d [label=%s tooltip=%s fillcolor=%q fontsize=%.0f]\n", i,
			dotString(shorten(label(n.Function), maxDotLabel), "flat "+amount(n.Flat), "cum "+amount(n.Cum)),
			dotString(shorten(safetext.String(n.Name), maxDotString)), palette[color], 10+24*math.Sqrt(part(n.Flat)))
	}
	for _, e := range g.Edges {
		style, text := "solid", p.Format(e.Value)
		if e.Indirect {
			style = "dashed"
		}
		if differs {
			text = p.FormatChange(e.Change())
		}
		fmt.Fprintf(out, "n%d -> n%d [label=%s penwidth=%.1f style=%s]\n", e.Caller, e.Callee, dotString(" "+text), 1+5*part(e.Weight), style)
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

// maxDotString, escaped, stays under the 16 kB that Graphviz reads as one string.
const maxDotString = 3000

// dotEscapes has the ampersand too, since Graphviz reads entities in plain strings.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

func dotString(lines ...string) string {
	for i, line := range lines {
		lines[i] = dotEscapes.Replace(safetext.String(line))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
