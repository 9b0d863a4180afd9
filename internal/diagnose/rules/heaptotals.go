package rules

import (
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// floorPoints is how many stretches a long series of GC cycles is cut into.
	floorPoints = 8
	// A few cycles of a large heap can rise in a row by chance, so with fewer than
	// surePoints the rise must be fewPointsRise of the heap.
	surePoints, fewPointsRise = 6, 0.2
)

// growthByTotals is heap-growth for a program without a heap profile.
func growthByTotals(e *diagnose.Evidence) []diagnose.Finding {
	r := e.Runtime
	// A cycle also counts as live what was allocated while it ran, so each stretch is taken at its lowest.
	var series trend
	for stretch := range slices.Chunk(r.Collections, (len(r.Collections)+floorPoints-1)/floorPoints) {
		low := slices.MinFunc(stretch, func(a, b diagnose.Collection) int { return int(a.Live - b.Live) })
		series.add(low.Allocated, low.Live)
	}
	series.grain = 512 << 10
	switch n := len(series.at); {
	case n < diagnose.TrendPoints || series.rise() < minHeapRise || !series.steady():
		return nil
	case n < surePoints && series.rise() < fewPointsRise*series.last():
		return nil
	case r.Lately < stillAllocating*r.Allocated/r.Seconds:
		return nil
	}
	perSecond, watched := series.rate()*r.Allocated/r.Seconds, time.Duration(r.Seconds*float64(time.Second))
	f := diagnose.Finding{
		Title:  "The live heap keeps growing",
		Cost:   "about " + units.Bytes(60*perSecond) + " more live heap a minute",
		Fix:    "find the line with a heap profile, then bound or expire the map, slice or list that keeps its objects reachable",
		Growth: perSecond,
	}
	f.Say("It went from %s to %s over %s, and %s of all that is allocated stays.", units.Bytes(series.value[0]), units.Bytes(series.last()),
		units.Plural(len(r.Collections)-1, "GC cycle"), units.Percent(min(series.rate(), 1)))
	f.Say("The line is unknown, since %s.", e.Lacks(diagnose.HeapStacks))
	if allocating := e.CPUIn(stacks.Allocating); allocating.Total > 0 {
		if all := allocating.Functions(); len(all) > 0 && all[0].Weight > mostly*allocating.Total {
			f.Say("Most of the time in the allocator is spent for %s, which may or may not be what stays.", diagnose.Where(all[0].At))
		}
	}
	rateHeapGrowth(e, &f, series.last(), perSecond, watched)
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "gc-pressure") && series.rate() >= keptShare
	}
	return []diagnose.Finding{f}
}
