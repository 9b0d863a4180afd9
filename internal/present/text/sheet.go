package text

import (
	"io"
	"strings"
	"unicode/utf8"

	"github.com/gowhy/gowhy/internal/present/sheet"
	"github.com/gowhy/gowhy/internal/safetext"
)

var toneColors = map[sheet.Tone]color{sheet.Good: "1;32", sheet.Bad: red, sheet.Warn: yellow, sheet.Muted: faint}

// Sheet writes the report of an experiment, without its plots.
func Sheet(w io.Writer, s *sheet.Sheet, style Style) error {
	p := newPage(style)
	for _, b := range s.Blocks {
		if b.Heading == "" && b.Facts == nil && b.Table == nil && b.Notes == nil {
			continue
		}
		if p.Len() > 0 {
			p.blank()
		}
		if b.Heading != "" {
			p.line(plain, "", 0, bold, b.Heading)
		}
		indent := 0
		for _, f := range b.Facts {
			indent = max(indent, utf8.RuneCountInString(f.Name)+2)
		}
		for _, f := range b.Facts {
			p.line(bold, f.Name, indent, cyan, f.Value)
		}
		if b.Table != nil {
			p.sheetTable(b.Table)
		}
		for _, n := range b.Notes {
			switch {
			case n.Label != "":
				p.paragraph(toneColors[n.Tone], n.Label, margin, plain, n.Text)
			case n.Strong:
				p.paragraph(plain, "", 0, bold, n.Text)
			default:
				p.paragraph(plain, "", 0, toneColors[n.Tone], n.Text)
			}
		}
	}
	return p.flush(w)
}

func (p *page) sheetTable(t *sheet.Table) {
	header := make([]sheet.Cell, len(t.Columns))
	for i, c := range t.Columns {
		header[i] = sheet.Cell{Text: c.Title, Tone: sheet.Muted}
	}
	rows := append([][]sheet.Cell{header}, t.Rows...)
	width := func(c sheet.Cell) int { return utf8.RuneCountInString(safetext.String(c.Text)) }
	widths := make([]int, len(t.Columns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		gap := 0 // written only before text, so that no line ends in spaces
		for i, cell := range row {
			padding := widths[i] - width(cell)
			if i > 0 && t.Columns[i].Title == "" {
				gap-- // a column without a title belongs to the one before
			}
			if t.Columns[i].Number {
				gap, padding = gap+padding, 0
			}
			if cell.Text != "" {
				p.WriteString(strings.Repeat(" ", gap))
				p.paint(toneColors[cell.Tone], cell.Text)
				gap = 0
			}
			gap += padding + 2
		}
		p.blank()
	}
}
