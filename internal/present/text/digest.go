package text

import (
	"math"
	"strings"

	"github.com/gowhy/gowhy/internal/diagnose"
)

// A Digest is the wording of a diagnosis around its findings, for a page that lays it out itself.
type Digest struct {
	Heading string `json:"heading"`
	Summary []Fact `json:"summary"`
	Verdict string `json:"verdict"`
	Gaps    []Fact `json:"gaps"`
}

// A Fact is a label with its lines.
type Fact struct {
	Label string   `json:"label"`
	Lines []string `json:"lines"`
}

// DigestOf returns the same sentences that Diagnosis writes, so that the two never disagree.
func DigestOf(r *diagnose.Report) Digest {
	unwrapped := func(write func(*page, *diagnose.Report)) string {
		p := &page{Style: Style{Width: math.MaxInt}}
		write(p, r)
		return p.String()
	}
	return Digest{
		Heading: heading(r), Summary: labelled(unwrapped((*page).counters), margin),
		Verdict: strings.TrimSpace(unwrapped((*page).rulesChecked)), Gaps: labelled(unwrapped((*page).gaps), len("Not checked: ")),
	}
}

// labelled parts lines at the end of their label column.
func labelled(text string, indent int) []Fact {
	facts := []Fact{}
	for line := range strings.Lines(text) {
		cut := min(indent, len(line))
		if label := strings.Trim(line[:cut], " :\n"); label != "" || len(facts) == 0 {
			facts = append(facts, Fact{Label: label})
		}
		last := &facts[len(facts)-1]
		last.Lines = append(last.Lines, strings.TrimSpace(line[cut:]))
	}
	return facts
}

// SourceLine returns a line of source without tabs, cut if it is enormous.
func SourceLine(line string) string {
	text := []rune(strings.ReplaceAll(line, "\t", "    "))
	if len(text) > maxSourceLine {
		return string(text[:maxSourceLine]) + "…"
	}
	return string(text)
}
