package sheet

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/units"
)

// Comparison lays out the report of gowhy compare.
func Comparison(r *experiment.Report) *Sheet {
	s := &Sheet{Title: "Comparison"}
	s.sides(r.Sides)
	for _, side := range r.Sides[1:] {
		s.table(sideTable(r, side.Name))
	}
	var notes []Note
	for _, text := range r.Conclusions {
		notes = append(notes, Note{Text: text, Strong: true})
	}
	s.notes(notes...)
	s.notes(slices.Concat(labelled("But", Warn, r.Disagreements), gateNotes(r.Gates), unmatchedNotes(r.Unmatched), warnings(r.Interrupted, r.Warnings))...)
	s.add(Block{Strips: distributions(r)})
	s.footer("%s", method(r))
	return s
}

func (s *Sheet) sides(sides []experiment.Side) {
	var facts []Fact
	for _, side := range sides {
		if !side.Control && side.Command != "" {
			facts = append(facts, Fact{side.Name, side.Command})
		}
	}
	if facts != nil {
		s.add(Block{Facts: facts})
	}
}

func warnings(interrupted bool, texts []string) []Note {
	if interrupted {
		texts = append([]string{"Interrupted: these are the runs that had finished."}, texts...)
	}
	return labelled("Note", Warn, texts)
}

func sideTable(r *experiment.Report, side string) Table {
	t := Table{Columns: []Column{
		{Title: "metric"}, {r.Sides[0].Name, true}, {}, {side, true}, {}, {"change", true}, {"interval", true}, {"p", true}, {"control", true}, {Title: "verdict"},
	}}
	// As in benchstat, the benchmarks of one unit stand together.
	var groups []string
	byGroup := map[string][][]Cell{}
	for _, row := range slices.Concat(r.Metrics, r.Details) {
		if row.New.Side != side {
			continue
		}
		group := unitGroup(row)
		if byGroup[group] == nil {
			groups = append(groups, group)
		}
		byGroup[group] = append(byGroup[group], metricRow(&row))
	}
	for _, group := range groups {
		t.Rows = append(t.Rows, byGroup[group]...)
		for _, g := range r.Summary {
			if g.Side == side && g.Unit == group && (g.Benchmarks > 1 || len(r.Unmatched) > 0) {
				t.Rows = append(t.Rows, cells(Muted, "geomean "+g.Unit, "", "", "", "", units.PercentChange(g.Percent)))
			}
		}
	}
	return t
}

// unitGroup is a benchmark's unit, and empty for any other metric.
func unitGroup(row experiment.Row) string {
	if row.Metric.Benchmark {
		return row.Unit
	}
	return ""
}

var verdictTones = map[experiment.Verdict]Tone{experiment.Better: Good, experiment.Worse: Bad, experiment.Inconclusive: Warn}

func metricRow(row *experiment.Row) []Cell {
	var p, control string
	if row.P != nil && row.Metric.Benchmark {
		p = fmt.Sprintf("%.3f", *row.P)
	}
	if row.Control != nil {
		control = row.Control.String()
	}
	verdict := string(row.Verdict)
	if row.RunsNeeded > 0 {
		verdict += " (~" + units.Count(int64(row.RunsNeeded)) + " runs)"
	}
	tone := Plain
	if row.Verdict == "" {
		tone = Muted
	}
	return []Cell{
		{row.Label(), tone},
		{experiment.Format(row.Base.Median, row.Unit), tone}, {spread(row.Base), Muted},
		{experiment.Format(row.New.Median, row.Unit), tone}, {spread(row.New), Muted},
		{row.String(), tone}, {row.Interval.String(), tone}, {p, Muted}, {control, Muted},
		{verdict, verdictTones[row.Verdict]},
	}
}

// spread is half the distance between the quartiles.
func spread(s experiment.Sample) string {
	if len(s.Values) < 2 || s.Median == 0 {
		return ""
	}
	return fmt.Sprintf("±%.0f%%", min(50*(s.Q3-s.Q1)/math.Abs(s.Median), 9999))
}

func gateNotes(gates []experiment.GateResult) (notes []Note) {
	tones := map[experiment.GateStatus]Tone{experiment.Passed: Good, experiment.Unsettled: Warn, experiment.Unchecked: Bad, experiment.Reached: Bad}
	for _, g := range gates {
		notes = append(notes, Note{Label: "Gate", Tone: tones[g.Status], Text: fmt.Sprintf("--fail-on %s=%.4g%% is %s: %s.", g.Metric, g.Threshold, g.Status, g.Reason)})
	}
	return notes
}

func unmatchedNotes(unmatched []experiment.Unmatched) (notes []Note) {
	var order []string
	names := map[string][]string{}
	for _, u := range unmatched {
		where := experiment.List(u.OnlyIn)
		if names[where] == nil {
			order = append(order, where)
		}
		names[where] = append(names[where], u.Name+" "+u.Unit)
	}
	for _, where := range order {
		notes = append(notes, Note{Label: "Note", Tone: Warn, Text: fmt.Sprintf("Only in %s, and so not compared: %s.", where, strings.Join(names[where], ", "))})
	}
	return notes
}

func method(r *experiment.Report) string {
	text := fmt.Sprintf("Medians of %s or more a side, not interleaved: a machine that changed between them looks like a change in the code.", units.Plural(r.Runs, "run"))
	if r.Seed != nil {
		text = fmt.Sprintf("Medians of %s a side, interleaved (--seed %d).", units.Plural(r.Runs, "run"), *r.Seed)
	}
	text += fmt.Sprintf(` ± is half the range of the middle half. Intervals are at %.4g%%, so that all verdicts together have under a 5%% risk of a false winner. "same" is within %.3g%%.`, r.Confidence, r.Tolerance)
	if slices.ContainsFunc(r.Metrics, func(row experiment.Row) bool { return row.RunsNeeded > 0 }) {
		text += " ~ is about how many runs a side would settle it."
	}
	return text + onMachine(r.Machine)
}

func onMachine(m *experiment.Machine) string {
	if m == nil {
		return ""
	}
	return " On " + m.String() + "."
}

func distributions(r *experiment.Report) (plots []Plot) {
	for _, s := range r.Series {
		if s.Detail {
			continue
		}
		var samples []experiment.Sample
		for i, values := range s.Values {
			if len(values) > 0 {
				samples = append(samples, experiment.NewSample(r.Sides[i].Name, values))
			}
		}
		plots = append(plots, newPlot(s.Label(), s.Unit, samples))
	}
	return plots
}

func newPlot(title, unit string, samples []experiment.Sample) Plot {
	p, factor := Plot{Title: title, Axis: "count"}, 1.0
	numerator, _, _ := strings.Cut(unit, "/")
	switch numerator[strings.LastIndex(numerator, "-")+1:] {
	case experiment.Seconds:
		p.Axis, factor = "nanoseconds", 1e9
	case experiment.Bytes:
		p.Axis = "bytes"
	case experiment.Share:
		p.Axis, factor = "percent", 100
	}
	for _, s := range samples {
		series := Series{Name: s.Side, Median: s.Median * factor, Q1: s.Q1 * factor, Q3: s.Q3 * factor}
		for _, v := range s.Values {
			series.Values = append(series.Values, v*factor)
		}
		p.Series = append(p.Series, series)
	}
	return p
}
