package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var lockContention = diagnose.Rule{
	Name:     "lock-contention",
	Finds:    "goroutines queueing on a mutex, such as a logger's",
	PointsAt: "the `Lock` call, or the user's call into the library that locks",
	Doc: `The rule measures the mean number of goroutines that are blocked on a mutex, from the trace, the goroutine
profiles or a block profile, so it needs no mutex profiling. The methods of one type count as one lock. A standing queue
of two is medium, and one in which waits reach 20 ms is high; in a single profile, it takes a queue of eight. If a mutex profile is on, it names the line that holds the lock.`,
	Needs: diagnose.WaitSites,
	Wants: diagnose.WaitAverages,
	Check: checkLocks,
}

const (
	// A healthy lock is free nearly always; a mean queue of lockMedium means that it hardly ever is.
	lockAdvice, lockMedium = 0.5, 2
	// addedLatency is where a wait shows in a service's p99.
	addedLatency = 20 * time.Millisecond
	// A profile without a time span shows only the length of waits: these many, this long on average.
	lifetimeWaits, lifetimeWait = 100, time.Millisecond
	// lifetimeDelay is more waiting than one bad moment leaves behind.
	lifetimeDelay = 10 * time.Second
	// momentQueue is a queue too long for one look to have caught it by chance.
	momentQueue = 8
)

// lockOwner guesses which lock a line takes, since no source records its address:
// that of the type whose method locks, in the library or in the user's code.
func lockOwner(e *diagnose.Evidence, w *diagnose.WaitSite) string {
	for _, f := range w.Stack {
		if !f.Is("runtime.", "sync.", "internal/sync.", "internal/poll.") && f.Function != "" {
			if receiver, _, isMethod := strings.Cut(f.Function, ")."); isMethod {
				return receiver
			}
			if e.Code.IsUser(f) {
				return f.Function
			}
		}
	}
	return w.At.Function
}

func checkLocks(e *diagnose.Evidence) (found []diagnose.Finding) {
	// Waits are ordered by their queue, so each lock's first line is its worst.
	locks, order := map[string][]*diagnose.WaitSite{}, []string(nil)
	for _, w := range e.Waits {
		if w.Wait == stacks.Mutex && w.InUserCode() {
			owner := lockOwner(e, w)
			if locks[owner] == nil {
				order = append(order, owner)
			}
			locks[owner] = append(locks[owner], w)
		}
	}
	for _, owner := range order {
		if f, ok := lockFinding(e, locks[owner]); ok {
			found = append(found, f)
		}
	}
	return found
}

func lockFinding(e *diagnose.Evidence, lines []*diagnose.WaitSite) (f diagnose.Finding, ok bool) {
	w, queue := lines[0], 0.0
	for _, line := range lines {
		queue += line.Blocked
	}
	f.Title = "Goroutines queue for one lock"
	f.Fix = "hold the lock for less: move I/O and computation out of it, or split it by key"
	library := e.Code.Library(w.Stack)
	if library.Under("log.", "log/slog.", "internal/poll.") {
		f.Title = "Goroutines queue for the lock that guards a log or file"
		f.Fix = "write less often on this path, or put a buffer under the writer so that the lock is not held across each write"
	}
	f.Locate(w.Site())
	var wait time.Duration // a bad but not rare one
	switch {
	case queue >= lockMedium && !e.Has(diagnose.WaitAverages):
		f.Say("At the moment of the profile, %s goroutines were blocked on it%s. A trace would show whether that is usual.", units.About(queue), otherLines(lines))
		f.Cost, f.Severity = units.About(queue)+" goroutines stalled at that moment", diagnose.Low
		if queue >= momentQueue {
			f.Severity = diagnose.Medium
		}
		return f, true
	case queue >= lockAdvice && e.Has(diagnose.WaitAverages):
		f.Say("On average %s goroutines are blocked on it%s.", units.About(queue), otherLines(lines))
		f.Cost = units.About(queue) + " goroutines stalled at any moment"
		if w.Woken.Count > 0 {
			wait = w.Woken.Quantile(0.9)
			f.Say("They wait %s times a second: %s at the median, %s at p99.", units.About(e.Trace.PerSecond(w.Woken.Count)),
				units.Duration(w.Woken.Quantile(0.5)), units.Duration(w.Woken.Quantile(0.99)))
			f.Cost = fmt.Sprintf("%s of added latency per wait, on average", units.Duration(w.Woken.Mean()))
		} else if e.Has(diagnose.Scheduling) && queue >= lockMedium {
			f.Say("None of them got the lock during the trace: it may be held across a long call, or never released.")
		}
	case w.Contentions >= lifetimeWaits && w.Delay >= time.Duration(w.Contentions)*lifetimeWait:
		mean := w.Delay / time.Duration(w.Contentions)
		f.Say("Since sampling began, goroutines have waited here %s times, for %s in all. A second profile would show whether they still do.",
			units.About(w.Contentions), units.Duration(w.Delay))
		f.Cost = fmt.Sprintf("%s of added latency per wait, on average", units.Duration(mean))
		if f.Severity = diagnose.Low; w.Delay >= lifetimeDelay {
			f.Severity = diagnose.Medium
		}
		return f, true
	default:
		return f, false
	}
	if holders := e.Holders.Lines(); len(holders) > 0 && holders[0].Weight > mostly*e.Holders.Total && holders[0].At.Site() != w.At {
		f.Say("The mutex profile charges most lock waiting to the holder that unlocks at %s.", diagnose.Where(holders[0].At))
	}

	var spinning diagnose.Finding
	spinning.Charge(e, e.CPUIn(stacks.Locks).In(w.At.Function))
	switch {
	case queue < lockMedium:
		f.Severity = diagnose.Low
	case wait >= addedLatency || spinning.Severity == diagnose.High:
		f.Severity = diagnose.High
	default:
		f.Severity = diagnose.Medium
	}
	if spinning.Severity > diagnose.Low {
		f.Cores, f.Cost = spinning.Cores, f.Cost+"; in CPU, "+spinning.Cost
	}
	f.Weight = queue / (queue + cmp.Or(e.CPU.Cores, 1))
	moving := w.Woken.Count > 0
	f.Explains = func(symptom *diagnose.Finding) bool {
		// What is done while the lock is held is why the queue forms, and one fix cures both.
		return ruleIs(symptom, "idle-procs") || f.Near(symptom) && (ruleIs(symptom, "too-many-workers") ||
			ruleIs(symptom, "syscall-churn", "map-heavy") && symptom.Stack.Has(f.Location.Function) || moving && ruleIs(symptom, "goroutine-leak"))
	}
	return f, true
}

func otherLines(lines []*diagnose.WaitSite) string {
	if len(lines) < 2 || lines[1].Blocked < lockAdvice {
		return ""
	}
	return fmt.Sprintf(": %s here, and %s at %s", units.About(lines[0].Blocked), units.About(lines[1].Blocked), diagnose.Where(lines[1].At))
}
