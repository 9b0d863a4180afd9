package rules

import (
	"fmt"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var threadGrowth = diagnose.Rule{
	Name:     "thread-growth",
	Finds:    "blocking system calls or cgo calls piling up threads",
	PointsAt: "the call",
	Doc: `A goroutine that blocks in the kernel or in C keeps its thread, so the runtime starts another, and never ends one that is idle.
The rule counts such goroutines by line at each look. It is advice from 32 at once, which a deliberate pool may have, and
medium from 64 or when they grow steadily. It is high from 1,000, or if that growth would reach Go's limit of 10,000 threads, which ends the program, within ten minutes.`,
	Needs: diagnose.Callers,
	Check: checkThreads,
}

const (
	threadAdvice, threadMedium, threadHigh = 32, 64, 1000
	// threadLimit is debug.SetMaxThreads's default.
	threadLimit = 10_000
	// soon is the seconds within which reaching that limit is an emergency.
	soon = 600
	// threadBytes is what an idle thread holds, in its kernel stack and the pages of its own that it has touched.
	threadBytes = 32 << 10
)

func checkThreads(e *diagnose.Evidence) (found []diagnose.Finding) {
	peaks, queued := e.NewTally(), 0.0
	for _, c := range e.Calling {
		for _, line := range c.Calls.Lines() {
			peaks.Add(line.Stack, max(line.Weight-peaks.At(line.At), 0))
		}
	}
	for _, p := range e.Pools {
		queued += p.Queued
	}
	threads := float64(e.Kernel.Threads)
	for _, site := range peaks.Lines() {
		// A profile shows a goroutine in its call until it runs again, by when its thread may have moved on.
		peak := min(site.Weight, threads)
		if threads == 0 {
			peak = site.Weight - queued
		}
		series := trend{grain: 1}
		for _, c := range e.Calling {
			series.add(c.Time.Sub(e.Calling[0].Time).Seconds(), c.Calls.At(site.At))
		}
		growing := len(series.at) >= diagnose.TrendPoints && series.rise() >= minGoroutineRise && series.steady()
		if peak < threadAdvice && (!growing || peak < minGoroutineRise) {
			continue
		}
		f := threadFinding(e, site, peak)
		if growing {
			left := max(threadLimit-max(threads, peak), 0) / series.rate()
			f.Say("They grow by %s a second. At that rate the program ends in %s, at Go's limit of 10,000 threads.", units.About(series.rate()), units.Seconds(left))
			if f.Severity = max(f.Severity, diagnose.Medium); left <= soon {
				f.Severity = diagnose.High
			}
		}
		found = append(found, f)
	}
	return found
}

func threadFinding(e *diagnose.Evidence, site *diagnose.Site, peak float64) diagnose.Finding {
	f := diagnose.Finding{
		Title:    "Blocking system calls pile up threads",
		Severity: diagnose.Low,
		Weight:   peak / (peak + threadMedium),
		Cost:     fmt.Sprintf("%s threads that never end, with at least %s", units.About(peak), units.Bytes(peak*threadBytes)),
		Fix:      "let only a few goroutines into this call at a time, with a buffered channel as a semaphore, or wait in a way that the runtime can poll",
	}
	if site.Stack.Under("runtime.cgocall") {
		f.Title = "Blocking calls into C pile up threads"
	}
	f.Locate(site)
	f.Say("Up to %s goroutines at once are inside this call, each on a thread of its own.", units.About(peak))
	if e.Kernel.Threads > 0 {
		f.Say("The process has %s.", units.Plural(e.Kernel.Threads, "thread"))
	}
	if peak >= threadHigh {
		f.Severity = diagnose.High
	} else if peak >= threadMedium {
		f.Severity = diagnose.Medium
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") || ruleIs(symptom, "goroutine-churn", "heap-growth") && f.Near(symptom)
	}
	return f
}
