package main

import (
	"fmt"
	"os"
	"text/tabwriter"
)

// A leadTable counts the captures of field programs and servers.
type leadTable map[leadRow]leadTally

type leadRow struct{ suite, symptom, route string }

type leadTally struct {
	sick, right, relatedOnly int
	healthy, quiet           int
}

func (t leadTable) add(p program, route string, v leadVerdict) {
	row := leadRow{p.suite, p.symptom, route}
	tally := t[row]
	if p.cause == nil {
		tally.healthy++
		count(&tally.quiet, v.miss == "")
	} else {
		tally.sick++
		count(&tally.right, v.miss == "")
		count(&tally.relatedOnly, v.relatedOnly)
	}
	t[row] = tally
}

func (t leadTable) print(benches []bench) error {
	if len(t) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nsuite\tsymptom\troute\tright lead\tonly a related line\thealthy and quiet")
	for _, suite := range []string{fieldSuite, asideSuite, serverSuite} {
		for _, symptom := range symptoms {
			for _, b := range benches {
				if n, ok := t[leadRow{suite, symptom, b.route}]; ok {
					fmt.Fprintf(w, "%s\t%s\t%s\t%d/%d\t%d\t%d/%d\n", suite, symptom, b.route, n.right, n.sick, n.relatedOnly, n.quiet, n.healthy)
				}
			}
		}
	}
	return w.Flush()
}
