// Package sheet lays out the reports of experiments, once for every format.
//
// A Sheet is a list of sentences, tables and plots, with its figures already in words.
// Markdown and HTML draw it here, and package text draws it for a terminal. Its strings are
// raw: each format escapes them in its own way.
package sheet

import (
	"fmt"
	"strings"
)

// A Sheet is one report.
type Sheet struct {
	Title  string  `json:"title"`
	Blocks []Block `json:"blocks"`
}

// A Tone says how a text should strike the reader.
type Tone string

// The tones. They are also the names of the web theme's classes.
const (
	Plain Tone = ""
	Good  Tone = "good"
	Bad   Tone = "bad"
	Warn  Tone = "warn"
	Muted Tone = "muted"
)

// A Block holds one of its fields. Plots are drawn in HTML only.
type Block struct {
	Heading string `json:"heading,omitempty"`
	Facts   []Fact `json:"facts,omitempty"`
	Table   *Table `json:"table,omitempty"`
	Notes   []Note `json:"notes,omitempty"`
	Strips  []Plot `json:"strips,omitempty"` // a row of dots for each series
	Curves  []Plot `json:"curves,omitempty"` // the series along the x axis, with their medians joined
}

// A Fact is a name and a text, such as a command, that must survive copying.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Note is a paragraph.
type Note struct {
	Label  string `json:"label,omitempty"`
	Text   string `json:"text"`
	Tone   Tone   `json:"tone,omitempty"`
	Strong bool   `json:"strong,omitempty"`
}

// A Table has a cell in each row for each column.
type Table struct {
	Columns []Column `json:"columns"`
	Rows    [][]Cell `json:"rows"`
}

// A Column is a table's header.
type Column struct {
	Title  string `json:"title"`
	Number bool   `json:"number,omitempty"` // aligned to the right
}

// A Cell is one entry of a table.
type Cell struct {
	Text string `json:"text"`
	Tone Tone   `json:"tone,omitempty"`
}

// A Plot shows every run of one metric.
type Plot struct {
	Title string `json:"title"`
	// Axis is the unit of the values, as the page's scales name it.
	Axis   string   `json:"axis"`
	Series []Series `json:"series"`
}

// A Series is the runs of one side or setting.
type Series struct {
	Name   string    `json:"name"`
	Values []float64 `json:"values"`
	Median float64   `json:"median"`
	Q1     float64   `json:"q1"`
	Q3     float64   `json:"q3"`
	Marked bool      `json:"marked,omitempty"`
}

func (s *Sheet) add(b Block) { s.Blocks = append(s.Blocks, b) }

func (s *Sheet) notes(notes ...Note) {
	if len(notes) > 0 {
		s.add(Block{Notes: notes})
	}
}

func labelled(label string, tone Tone, texts []string) (notes []Note) {
	for _, text := range texts {
		notes = append(notes, Note{Label: label, Text: text, Tone: tone})
	}
	return notes
}

// footer says in small print how the figures were made.
func (s *Sheet) footer(format string, args ...any) {
	s.notes(Note{Text: strings.TrimSpace(fmt.Sprintf(format, args...)), Tone: Muted})
}

// table adds t without the columns that are empty in every row.
func (s *Sheet) table(t Table) {
	kept := Table{Rows: make([][]Cell, len(t.Rows))}
	for i, column := range t.Columns {
		used := false
		for _, row := range t.Rows {
			used = used || i < len(row) && row[i].Text != ""
		}
		if !used {
			continue
		}
		kept.Columns = append(kept.Columns, column)
		for r, row := range t.Rows {
			row = append(row, make([]Cell, len(t.Columns)-len(row))...)
			kept.Rows[r] = append(kept.Rows[r], row[i])
		}
	}
	if len(kept.Columns) > 0 {
		s.add(Block{Table: &kept})
	}
}

func cells(tone Tone, texts ...string) []Cell {
	row := make([]Cell, len(texts))
	for i, text := range texts {
		row[i] = Cell{text, tone}
	}
	return row
}
