package text

import (
	"io"
	"strings"

	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// unmarked turns a rule's Markdown into one plain paragraph.
func unmarked(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "`", "")), " ")
}

// Rule writes what a rule finds, and how.
func Rule(w io.Writer, r findings.Rule, s Style) error {
	const indent = len("Points at  ")
	p := newPage(s)
	p.paragraph(plain, "", 0, bold, r.Name)
	p.paragraph(faint, "Finds", indent, plain, unmarked(r.Finds))
	p.paragraph(faint, "Points at", indent, plain, unmarked(r.PointsAt))
	p.paragraph(faint, "See it", indent, plain, "gowhy demo "+r.Name)
	p.blank()
	p.paragraph(plain, "", 0, plain, unmarked(r.Doc))
	return p.flush(w)
}

// Rules lists the rules.
func Rules(w io.Writer, rules []findings.Rule, s Style) error {
	p, indent := newPage(s), 0
	for _, r := range rules {
		indent = max(indent, len(r.Name)+2)
	}
	for _, r := range rules {
		p.paragraph(bold, r.Name, indent, plain, unmarked(r.Finds))
	}
	return p.flush(w)
}
