package sheet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/overhead"
	"github.com/gowhy/gowhy/internal/units"
)

// Overhead lays out the report of gowhy overhead.
func Overhead(r *overhead.Report) *Sheet {
	s := &Sheet{Title: "What observers cost"}
	facts := []Fact{{overhead.None, r.Subject}}
	var absent []string
	for _, o := range r.Observers {
		if o.NotMeasured == "" {
			facts = append(facts, Fact{o.Name, o.Summary})
		} else {
			absent = append(absent, fmt.Sprintf("%s was not measured: %s.", o.Name, strings.TrimSuffix(o.NotMeasured, ".")))
		}
	}
	s.add(Block{Facts: facts})
	var groups []string
	for _, row := range r.Metrics {
		if group := unitGroup(row); !slices.Contains(groups, group) {
			groups = append(groups, group)
			s.table(costTable(r, group))
		}
	}
	s.notes(Note{Tone: Muted, Text: fmt.Sprintf("A plain figure is a proven change; = is the same, within %.3g%%; ? is not settled. The control is none against itself.", r.Tolerance)})
	s.causes(r.Causes)
	s.notes(slices.Concat(secondRoundNotes(r), labelled("Note", Muted, absent), warnings(r.Interrupted, r.Warnings))...)
	s.add(Block{Strips: distributions(r.Report)})
	s.footer("Medians of %s a side, interleaved (--seed %d). All verdicts together have under a 5%% risk of being false; --json has their intervals.%s", units.Plural(r.Runs, "run"), *r.Seed, onMachine(r.Machine))
	return s
}

var verdictMarks = map[experiment.Verdict]string{experiment.Same: "=", experiment.Inconclusive: "?"}

// costTable has a row for each metric of a group, and a column for each observer.
func costTable(r *overhead.Report, group string) Table {
	titles := map[string]string{"": "metric", "sec/op": "time per operation", "cpu-sec/op": "CPU per operation"}
	t := Table{Columns: []Column{{Title: titles[group]}, {overhead.None, true}}}
	for _, side := range r.Sides[1:] {
		t.Columns = append(t.Columns, Column{side.Name, true}, Column{})
	}
	lines := map[string][]Cell{}
	for _, row := range r.Metrics {
		if unitGroup(row) != group {
			continue
		}
		if lines[row.Name] == nil {
			lines[row.Name] = append(cells(Plain, row.Name, experiment.Format(row.Base.Median, row.Unit)), make([]Cell, len(t.Columns)-2)...)
			t.Rows = append(t.Rows, lines[row.Name])
		}
		for i, side := range r.Sides {
			line := lines[row.Name][2*i:]
			switch {
			case side.Control && row.Control != nil:
				line[0] = Cell{row.Control.String(), Muted}
			case side.Name == row.New.Side && verdictMarks[row.Verdict] != "":
				line[0], line[1] = Cell{row.String(), Muted}, Cell{verdictMarks[row.Verdict], Muted}
			case side.Name == row.New.Side:
				line[0] = Cell{row.String(), verdictTones[row.Verdict]}
			}
		}
	}
	return t
}

func (s *Sheet) causes(causes []overhead.Cause) {
	t := Table{Columns: []Column{{Title: "largest cost"}, {"added", true}, {Title: "by the CPU profile, in"}}}
	for _, c := range causes {
		t.Rows = append(t.Rows, cells(Plain, c.Observer+": "+c.Label, units.PercentChange(c.Percent)))
		if c.Reason != "" {
			t.Rows[len(t.Rows)-1] = append(t.Rows[len(t.Rows)-1], Cell{"(" + c.Reason + ")", Muted})
		}
		for _, f := range c.Functions {
			t.Rows = append(t.Rows, cells(Plain, "", units.PercentChange(f.Percent), shortName(f.Name)))
		}
	}
	s.table(t)
}

func secondRoundNotes(r *overhead.Report) (notes []Note) {
	for _, row := range r.SecondRound {
		text := "%s seemed to improve %s, but that did not recur in a second round (%s)."
		if row.Verdict == experiment.Better {
			text = "%s improves %s, and did so again in a second round (%s)."
		}
		notes = append(notes, Note{Label: "Note", Tone: Warn, Text: fmt.Sprintf(text, row.New.Side, row.Label(), row.String())})
	}
	return notes
}
