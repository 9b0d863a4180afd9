package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/account"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/units"
)

// This file holds busy-loop's test for a loop that waits by spinning.

const (
	// spinShare is the part of a loop's time that must go to yielding or polling. The rest is the loop's own tests and jumps.
	spinShare = 0.6
	// strayShare is the part of a loop's time that may be something else, such as the odd message that does arrive.
	strayShare = 0.1
	// From sureSpinShare, it does not matter what the rest is.
	sureSpinShare = 0.8
)

// spin returns the finding, less its place and claim, if the function only waits.
func (s *suspect) spin(p *findings.Pass) (f findings.Finding, ok bool) {
	idle := s.spent[yielding] + s.spent[polling]
	callsNothing := idle+s.spent[computing] >= 1-strayShare
	onlyWaits := idle >= sureSpinShare || idle >= spinShare && callsNothing
	isEmpty := s.loop != nil && s.loop.Empty && callsNothing
	switch {
	case onlyWaits && s.spent[yielding] >= s.spent[polling]:
		f.Title = "A loop spins, yielding instead of waiting"
		f.Fix = "block until there is work: receive from a channel or wait on a sync.Cond, and use select {} only to stay alive"
		f.Say("%s of its time goes to runtime.Gosched, which gives up the CPU only to take it straight back.", units.Percent(s.spent[yielding]))
	case isEmpty && s.neverBlocks(p):
		f.Title = "An empty loop spins"
		f.Fix = "block instead: on a channel, a sync.WaitGroup or a signal, or with select {} to stay alive"
		f.Say("The goroutine never blocks, and the loop changes nothing.")
	case onlyWaits && s.pollsInVain(p):
		f.Title = "A loop spins, looking for work instead of waiting for it"
		f.Fix = "block until there is work: on a channel, a sync.Cond or a timer"
		// The select says more about such a loop than what it does while it finds nothing.
		if selecting := s.claim.Of(stacks.Channels); selecting.Cores() >= strayShare*s.cores {
			s.site = selecting.HeaviestLine(s.site.At.Function)
			f.Fix = "block until there is work: take the default case out of the select, and leave the loop when a channel is closed"
		}
		f.Say("The loop does not block, and %s of its time goes to looking at channels, flags, locks or the clock.", units.Percent(idle))
	default:
		return f, false
	}
	return f, true
}

// pollsInVain reports whether a loop that does little but poll is finding nothing.
func (s *suspect) pollsInVain(p *findings.Pass) bool {
	if s.blocksOften(p) || s.receivesItems(p) {
		return false
	}
	if s.alwaysRunnable(p) {
		return true
	}
	// The goroutine waits elsewhere, so this is a burst. Draining a channel or a locked queue looks the same, unless the code shows more.
	if s.loop == nil || s.loop.Counted {
		return false
	}
	if s.loop.Polls {
		return true
	}
	if s.shareUnder("runtime.lock", "runtime.unlock", "runtime.selectgo", "sync.", "internal/sync.") >= strayShare {
		return false
	}
	// Watching the clock for a moment is a way to wait less than a sleep can, so only a goroutine's own main loop counts.
	watchesClock := s.shareUnder("time.") >= mostly && s.isOutermost(p)
	return watchesClock || s.claim.Of(stacks.Channels).Cores() >= strayShare*s.cores
}

// receivesItems reports whether the loop's receives succeed: the source leaves when one does not, or others spend about as much on sending.
func (s *suspect) receivesItems(p *findings.Pass) bool {
	receiving := s.claim.Of(stacks.Channels).Cores()
	if receiving < strayShare*s.cores {
		return false
	}
	if s.loop != nil && s.loop.Leaves && !s.loop.Polls {
		return true
	}
	sending := p.CPU.Charges.Own().Under("runtime.chansend").Where(func(c *account.Charge) bool { return !c.Stack.Has(s.site.At.Function) })
	return sending.Cores() >= receiving/4
}
