package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var goroutineLeak = diagnose.Rule{
	Name:     "goroutine-leak",
	Finds:    "goroutines piling up, blocked for good",
	PointsAt: "where they block, and who started them",
	Doc: `The rule counts blocked goroutines by line in each goroutine profile, and fires when one line gains 20 or more
as fast late in the capture as early. Thousands of parked goroutines are normal, and so is growth that slows down. Steady
growth is medium, because a short capture cannot prove a leak. It is high after a five-minute capture, or when the process is
ten minutes old and what has piled up took two minutes or more. Connections that clients keep opening are only advice.`,
	Needs: diagnose.GoroutineTrend,
	Check: checkGoroutineLeak,
}

const (
	// minGoroutineRise is more than requests in flight vary by, when they vary in one direction by chance.
	minGoroutineRise = 20
	// smallestStack is what a parked goroutine holds at the least.
	smallestStack = 2048
	// heldPerGoroutine is the most heap that is put down to each leaked goroutine without seeing it on its stack.
	heldPerGoroutine = 64 << 10
)

func checkGoroutineLeak(e *diagnose.Evidence) (found []diagnose.Finding) {
	first, last := e.Goroutines[0], e.Goroutines[len(e.Goroutines)-1]
	keys := slices.SortedFunc(maps.Keys(last.Parked), func(a, b diagnose.WaitKey) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Wait, b.Wait))
	})
	for _, key := range keys {
		series := trend{grain: 1}
		for _, c := range e.Goroutines {
			count := 0.0
			if site := c.Parked[key]; site != nil {
				count = site.Weight
			}
			series.add(c.Time.Sub(first.Time).Seconds(), count)
		}
		// Goroutines that only move from one line to another do not pile up.
		if series.rise() < minGoroutineRise || !series.steady() || float64(last.Alive-first.Alive) < mostly*series.rise() {
			continue
		}
		f := leakFinding(e, key, last.Parked[key], &series)
		// One leak can park several goroutines, as a connection's reader and writer.
		if !slices.ContainsFunc(found, func(g diagnose.Finding) bool { return g.Location == f.Location }) {
			found = append(found, f)
		}
	}
	return found
}

func leakFinding(e *diagnose.Evidence, key diagnose.WaitKey, parked *diagnose.Site, series *trend) diagnose.Finding {
	f := diagnose.Finding{
		Title: "Goroutines pile up, blocked in " + key.Wait.String(),
		Cost: fmt.Sprintf("%s more goroutines a minute: at least %s of stack, and whatever they refer to",
			units.About(60*series.rate()), units.Bytes(60*series.rate()*smallestStack)),
		Fix: "give them a way out: select on a context's Done channel too, or close what they wait on",
	}
	if key.Wait == stacks.ChanSend {
		f.Fix = "give the channel room for every send, or select on a context's Done channel too"
	}
	f.Say("They went from %s to %s in %s, steadily: %s a second.", units.About(series.value[0]), units.About(series.last()),
		units.Seconds(series.span()), units.About(series.rate()))

	var starter *diagnose.Site
	if root := parked.Stack.Root(); root != "" {
		starter = e.StarterOf(root)
	}
	queueing := false
	for _, w := range e.Waits {
		if w.WaitKey != key || w.Group == nil {
			continue
		}
		starter = cmp.Or(e.StarterOf(w.Group.Start.Function), starter) // the trace sees through launchers
		if w.Woken.Count == 0 && key.InUserCode() {
			f.Say("None of them woke up during the trace.")
		}
		queueing = key.Wait == stacks.Mutex && w.Woken.Count > 0
	}
	switch {
	case key.InUserCode():
		f.Locate(parked)
		if starter != nil {
			f.Say("They are started at %s.", diagnose.Where(starter.At))
		} else {
			f.Say("Who starts them does not show; --goroutine-dump would tell.")
		}
	case starter != nil:
		f.Locate(starter)
		f.Say("They run %s, in the standard library, on behalf of this line.", key.At.Short())
	default:
		f.Say("They run %s, in the standard library.", key.At.Short())
	}
	if parked.Stack.Under("net/http.(*persistConn)") {
		f.Fix = "close every response's Body, and share one http.Transport instead of making one for each request"
	}
	rateGrowth(e, &f, series.last(), series.rate(), time.Duration(series.span()*float64(time.Second)))
	// Between lines, the faster leak comes first, and the user's own line before the library's.
	f.Weight += series.rate() / (series.rate() + 100) / 10
	if key.InUserCode() {
		f.Weight += 0.1
	}
	if !key.InUserCode() && parked.Stack.Under("net/http.(*conn).serve") {
		f.Title, f.Severity = "Clients keep opening connections and leave them idle", diagnose.Low
		f.Fix = "if the number of clients is not really rising, set the server's IdleTimeout"
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		near := f.Near(symptom) || starter != nil && (symptom.Stack.Has(starter.At.Function) || starter.Stack.Has(symptom.Location.Function))
		switch symptom.Rule {
		case "heap-growth":
			return near || symptom.Growth <= heldPerGoroutine*series.rate()
		case "lock-contention":
			return near && !queueing
		}
		return ruleIs(symptom, "idle-procs") || near && ruleIs(symptom, "gc-pressure", "channel-contention")
	}
	return f
}
