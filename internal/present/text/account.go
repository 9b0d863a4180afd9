package text

import (
	"fmt"
	"strings"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/account"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// Without --verbose, an account shows its first few entries and then those of shownShare, up to shownEntries.
	leastEntries, shownEntries, shownShare = 3, 8, 0.03
	// detailedShare is the part of the CPU from which an entry gets its source line, its parts and its hint.
	detailedShare = 0.15
	// shareWidth is the width of the column of shares, with the gap after it.
	shareWidth = 6
)

// account writes where the CPU goes. Where that is unknown, it writes what the evidence shows instead.
func (p *page) account(r *diagnose.Report) {
	cpu := r.Costs.CPU
	hasPaths := cpu != nil && len(cpu.Entries) > 1
	if hasPaths {
		p.blank()
		p.entries(cpu)
	} else if len(r.Hot) > 0 && !p.Verbose {
		p.blank()
		p.list("Hot", hotRows(r.Hot))
	}
	// With a CPU profile, the rules say whether memory matters. Without one, it is all there is to see.
	if r.Heap != nil && r.CPU.Split == nil && len(r.Heap.Holding)+len(r.Heap.Allocating) > 0 {
		p.blank()
		p.list("Holds", heapRows(r.Heap.Holding))
		p.list("Allocs", heapRows(r.Heap.Allocating))
	}
}

func (p *page) entries(a *diagnose.Account) {
	label := "CPU"
	row := func(share float64, c color, text string) {
		p.paragraph(faint, fmt.Sprintf("%-*s%4s", margin, label, units.Percent(share)), margin+shareWidth, c, text)
		label = ""
	}
	paths, remainder := a.Entries[:len(a.Entries)-1], a.Entries[len(a.Entries)-1]
	hidden, hiddenShare := 0, 0.0
	for i, e := range paths {
		if shown := i < leastEntries || i < shownEntries && e.Share >= shownShare; !p.Verbose && (!shown || e.Scattered()) {
			hidden++
			hiddenShare += e.Share
			continue
		}
		row(e.Share, plain, EntryLine(e))
		if e.Rule == "" && e.Share >= detailedShare && a.Total >= idleCores {
			p.entryDetail(e)
		}
	}
	if hiddenShare >= 0.005 {
		row(hiddenShare, faint, "smaller paths, which --verbose lists")
	}
	if remainder.Share >= 0.005 {
		row(remainder.Share, faint, remainder.What)
	}
}

func (p *page) entryDetail(e *diagnose.Entry) {
	const indent = margin + shareWidth
	if e.Location != nil && e.Location.Source != "" {
		p.line(faint, strings.Repeat(" ", indent-2)+">", indent, bold, SourceLine(e.Location.Source))
	}
	for _, line := range EntryDetails(e) {
		p.paragraph(plain, "", indent, faint, line)
	}
	if e.Hint != "" {
		p.paragraph(faint, strings.Repeat(" ", indent)+"Hint:", indent+len("Hint: "), plain, e.Hint)
	}
}

// EntryLine words an entry with its place, and the rule that claims it.
func EntryLine(e *diagnose.Entry) string {
	text := e.What
	if e.Dependency != nil {
		text += " in " + e.Dependency.String()
	}
	if place := e.Place(); place != "" {
		text += ", at " + place
	}
	if e.Rule != "" {
		text += " [" + e.Rule + "]"
	}
	return text
}

// EntryDetails words what an entry's line leaves out: the other lines to read, and what its time is spent on.
func EntryDetails(e *diagnose.Entry) (lines []string) {
	for i, related := range e.Related {
		if i > 0 || related.Role != account.Loop { // that one is a part of its place
			lines = append(lines, RelatedLine(related))
		}
	}
	var parts []string
	for _, part := range e.Parts {
		parts = append(parts, part.What+" "+units.Percent(part.Share))
	}
	if len(parts) > 1 {
		lines = append(lines, "of which "+strings.Join(parts, ", "))
	}
	if share := e.Estimated / e.Amount; share >= 0.1 {
		lines = append(lines, units.Percent(share)+" of it is estimated from counts of wake-ups and calls, since the profile missed it")
	}
	return lines
}

var roleWords = map[account.Role]string{
	account.Loop: "in the loop at", account.Caller: "called from", account.Callee: "mostly in", account.Creator: "started at", account.Holder: "held by",
}

// RelatedLine words a related line: in the loop at catalog.go:41 (main.census).
func RelatedLine(r findings.Related) string { return roleWords[r.Role] + " " + r.Frame().Where() }
