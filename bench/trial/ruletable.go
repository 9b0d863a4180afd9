package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gowhy/gowhy/internal/diagnose/rules"
)

// The rows of the table that are not rules.
const severalRow, totalRow = "three at once", "all"

// A tally counts captures of one rule's programs by one route. Alarms are this rule's, on any healthy program.
type tally struct{ sick, first, line, excused, alarms int }

// A ruleTable is the tallies of the rules suite, by row and route.
type ruleTable struct {
	tallies map[[2]string]*tally
	// Healthy and quiet count, by route, the captures of twins and controls, and those without an alarm.
	healthy, quiet map[string]int
}

func newRuleTable() *ruleTable {
	return &ruleTable{tallies: map[[2]string]*tally{}, healthy: map[string]int{}, quiet: map[string]int{}}
}

func (s *ruleTable) tally(row, route string) *tally {
	key := [2]string{row, route}
	if s.tallies[key] == nil {
		s.tallies[key] = new(tally)
	}
	return s.tallies[key]
}

func count(n *int, yes bool) {
	if yes {
		*n++
	}
}

func (s *ruleTable) add(p program, route string, v verdict) {
	if len(p.faults) == 0 {
		s.healthy[route]++
		if v.miss == "" {
			s.quiet[route]++
		}
		for _, rule := range slices.Compact(v.alarms) {
			s.tally(rule, route).alarms++
			s.tally(totalRow, route).alarms++
		}
		return
	}
	row := p.faults[0].rule
	if len(p.faults) > 1 {
		row = severalRow
	}
	for _, t := range []*tally{s.tally(row, route), s.tally(totalRow, route)} {
		t.sick++
		count(&t.first, v.first)
		count(&t.line, v.line)
		count(&t.excused, v.excused)
	}
}

func (s *ruleTable) print(benches []bench) error {
	if len(s.tallies)+len(s.healthy) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "\nrule")
	for _, b := range benches {
		fmt.Fprintf(w, "\t%s: found first\tright line\tfalse alarms", b.route)
	}
	var rows []string
	for _, rule := range rules.All {
		rows = append(rows, rule.Name)
	}
	for _, row := range append(rows, severalRow, totalRow) {
		cells, filled := []string{row}, false
		for _, b := range benches {
			t := s.tally(row, b.route)
			line := fmt.Sprint(t.line)
			if t.excused > 0 {
				line += fmt.Sprintf(" (%d say why not)", t.excused)
			}
			cells, filled = append(cells, fmt.Sprintf("%d/%d", t.first, t.sick), line, fmt.Sprint(t.alarms)), filled || t.sick+t.alarms > 0
		}
		if filled {
			fmt.Fprint(w, "\n", strings.Join(cells, "\t"))
		}
	}
	fmt.Fprint(w, "\nhealthy and quiet")
	for _, b := range benches {
		fmt.Fprintf(w, "\t%d/%d\t\t", s.quiet[b.route], s.healthy[b.route])
	}
	fmt.Fprintln(w)
	return w.Flush()
}
