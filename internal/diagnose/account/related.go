package account

import (
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

// maxLoops leaves room among the related lines for a caller or a callee.
const maxLoops = 2

// RelatedTo returns the lines that explain the one at position at of a stack: the loops that multiply it, its caller,
// and the innermost callee that has most of the claim.
func RelatedTo(set *facts.Set, claim Claim, s stacks.Stack, at int) (related []Related) {
	for i, line := range multipliers(set, s[at:]) {
		if i < maxLoops && line.Site() != s[at].Site() {
			related = append(related, Related{Loop, line})
		}
	}
	if caller := callerOf(set.Code, s, at); caller != nil && !slices.Contains(related, Related{Loop, *caller}) {
		related = append(related, Related{Caller, *caller})
	}
	for _, f := range s[:at] {
		if !set.Code.IsUser(f) || f.Function == s[at].Function {
			continue
		}
		if claim.Where(func(c *Charge) bool { return c.Stack.Has(f.Function) }).Cores() > most*claim.Cores() {
			related = append(related, Related{Callee, *f})
			break
		}
	}
	return related[:min(len(related), MaxRelated)]
}

// callerOf returns the nearest caller in another function: the main module's, or else a dependency's. It is nil if there is none.
func callerOf(code *stacks.Code, s stacks.Stack, at int) *stacks.Frame {
	for _, owner := range []stacks.Owner{stacks.Main, stacks.Dependency} {
		for _, f := range s[at+1:] {
			if code.Owner(f) == owner && f.Function != s[at].Function && !f.IsLauncher() {
				return f
			}
		}
	}
	return nil
}

// multipliers returns the loops that repeat the innermost frame's line, the nearest first: the for statement
// in its own function, and the call in each caller. It ends at the function that waits for work, whose loop only serves.
func multipliers(set *facts.Set, s stacks.Stack) (lines []stacks.Frame) {
	for i, f := range s {
		if !set.Code.IsUser(f) {
			continue
		}
		loops, _ := set.LoopsAt(*f)
		if len(loops) == 0 {
			continue
		}
		if waitsIn(set, f.Function, loops[len(loops)-1]) {
			return lines
		}
		line := *f
		if i == 0 {
			line.Line = loops[0].First
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// waitsIn reports whether goroutines were seen waiting for work within a loop of a function.
func waitsIn(set *facts.Set, function string, loop stacks.Loop) bool {
	return slices.ContainsFunc(facts.Waits.Of(set), func(w *facts.WaitSite) bool {
		forWork := slices.Contains([]stacks.Wait{stacks.ChanReceive, stacks.Select, stacks.Cond, stacks.Sleep, stacks.Network}, w.Wait)
		return forWork && w.At.Function == function && loop.Has(w.At.Line)
	})
}
