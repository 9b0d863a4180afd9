package rules

import (
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/account"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/units"
)

// This file holds busy-loop's test for a call that fails and is repeated at once.

const (
	// callingShare is the part of a failing loop's time that must go to the call, its error and the log.
	callingShare = 0.6
	// errorShare is the part of a loop's time spent making errors that shows one in most turns: a few system calls cost as much as a hundred errors.
	errorShare = 0.005
	// requestErrorShare is that for a request to another process, which costs more.
	requestErrorShare = 0.0025
	// unseenShare is the part of a loop's time below which something is taken not to happen.
	unseenShare = 0.01
	// restingShare is the part of the time that a loop waits, from which it has a pause. A timer that is due at once takes less.
	restingShare = 0.05
	// Calls that move nothing have a mean of emptyBytes. The kernel counts for the whole process, so a little honest I/O can make that strayBytes.
	emptyBytes, strayBytes = 0.5, 8
)

const retryFix = "pause before trying again, longer each time, and give up on an error that cannot pass; then find out why it fails"

// descriptorCalls reach the kernel, unless their file or socket is closed.
var descriptorCalls = []string{"os.(*File).", "net.(*conn).", "net.(*UDPConn).", "net.(*TCPListener).Accept", "net.(*UnixListener).Accept"}

// The signs that a loop's call fails.
type failureSigns struct {
	errors       bool // most turns make one
	readsNothing bool
	// retries says that the source goes round after a failure, and that the profile shows no success.
	retries bool
}

// retry returns the finding, less its place and claim, if the function repeats a call that fails.
func (s *suspect) retry(p *findings.Pass) (f findings.Finding, ok bool) {
	if s.loop != nil && s.loop.Leaves && !s.loop.Retries {
		return f, false
	}
	// Machine code does not show which loops count. One that is seen to end is a part of the call that fails.
	if s.returns && !s.isOutermost(p) {
		return f, false
	}
	if s.reconnects(p) {
		f.Title = "A connection that fails is made again at once, for ever"
		f.Fix = retryFix
		f.Say("In the source, a failure goes round again. The loop never pauses, and %s of its time goes to connecting.", units.Percent(s.shareUnder(dialling...)))
		return f, true
	}
	inCalls := s.spent[reading] + s.spent[calling]
	onCalls := inCalls + s.spent[failing] + s.spent[reporting]
	// A loop over data makes errors for the bad items, and that is its job, so they count only beside calls out of the process.
	signs := failureSigns{errors: s.spent[failing] >= errorShare && inCalls >= strayShare, readsNothing: s.readsNothing(p)}
	signs.retries = s.retriesAtOnce() && (s.spent[failing] >= errorShare || !s.mayMoveData(p))

	onlyCalls := inCalls+s.spent[failing] >= strayShare && onCalls >= callingShare
	// Preparing a request can cost more than sending it, and is as wasted if no turn ever succeeds.
	neverSucceeds := signs.retries && s.loop.Success.First > 0 && s.spent[failing] > 0
	if !onlyCalls && !neverSucceeds {
		return f, false
	}
	failsInPlace := signs != failureSigns{} && s.neverBlocks(p)
	if !failsInPlace && !s.isRefused(p, signs) {
		return f, false
	}

	f.Title = "A call that fails is retried at once, for ever"
	f.Fix = retryFix
	if s.spent[reading] > s.spent[calling] && (signs.readsNothing || s.spent[calling] == 0) {
		f.Title = "A loop keeps reading what is closed or has ended"
		f.Fix = "leave the loop when the read returns an error, io.EOF included"
	}
	f.Say("The loop never pauses.")
	if onlyCalls {
		f.Say("%s of its time goes to its call and what comes back.", units.Percent(onCalls))
	}
	if s.spent[failing] > 0 {
		f.Say("Making errors alone takes %s.", units.Percent(s.spent[failing]))
	}
	if signs.readsNothing {
		f.Say("Its calls move no data.")
	}
	if signs.retries {
		f.Say("In the source, a failure goes round again with no pause, and the lines for a success are not seen to run.")
	}
	return f, true
}

// reconnects reports whether a loop that retries keeps making connections of its own. One that held would leave no time in dialling.
func (s *suspect) reconnects(p *findings.Pass) bool {
	if s.loop == nil || !s.loop.Retries || s.shareUnder("net/http.") > 0 {
		return false
	}
	// A loop that only logs its errors and goes on is a client at work, whatever the outcome.
	goesBack := s.loop.Success.First > 0 || s.site.At.Line == s.loop.First
	return goesBack && s.successUnseen() && s.shareUnder(dialling...) >= strayShare && !s.pauses(p, true)
}

// isRefused reports whether the function is a client that waits for nothing but answers, and gets errors.
func (s *suspect) isRefused(p *findings.Pass, signs failureSigns) bool {
	if signs.retries {
		return s.spent[failing] > 0 && !s.pauses(p, true)
	}
	// A library also makes some errors on its way to a success, so fewer are enough only if they are the user's own.
	ownErrors := s.claim.Where(func(c *account.Charge) bool {
		library := p.Code.Library(c.Stack)
		return len(library) > 0 && library[len(library)-1:].Does(stacks.MakingErrors)
	})
	getsErrors := signs.errors || ownErrors.Cores() >= requestErrorShare*s.cores
	return getsErrors && s.shareUnder(clients...) >= mostly && s.isOutermost(p) && !s.pauses(p, false)
}

// pauses reports whether the loop spends time waiting for anything but the answer to its call.
// Retries says that the source shows a retry, so that any wait within the call is for its answer.
func (s *suspect) pauses(p *findings.Pass, retries bool) bool {
	function := s.site.At.Function
	if entry := s.site.Stack.Entry(); !s.codeKnown && entry != nil { // the loop may be further out
		function = entry.Function
	}
	isPause := func(stack stacks.Stack, wait stacks.Wait) bool {
		at := stack.Find(function)
		if at < 0 || stack[:at].Under(clients...) {
			return false
		}
		inCall := wait == stacks.Network || wait != stacks.Sleep && p.Code.UserIndex(stack) < at
		return !retries || !inCall
	}
	var byTurns, byWaits float64 // goroutines that rest, on average
	for _, t := range facts.Turns.Of(p.Set) {
		if t.ByTimer && t.PerSecond < frequentWakes && t.Stack.Has(function) {
			return true
		}
		if t.Reason == facts.Woken && isPause(t.Stack, t.Wait) {
			byTurns += t.Goroutines
		}
	}
	for _, w := range facts.Waits.Of(p.Set) {
		if isPause(w.Stack, w.Wait) {
			byWaits += w.Blocked
		}
	}
	unknown := !p.Has(facts.Waits) && !p.Has(facts.CountedTurns)
	return unknown || max(byTurns, byWaits) >= restingShare
}

// retriesAtOnce reports whether the source goes round after a failure, and the profile shows that a success is rare.
func (s *suspect) retriesAtOnce() bool {
	if s.loop == nil || !s.loop.Retries {
		return false
	}
	if s.loop.Success.First == 0 { // a success runs no line of its own, so only errors can tell
		return s.spent[failing] >= errorShare
	}
	return s.successUnseen()
}

// successUnseen reports whether the loop's lines for a success are hardly seen to run.
func (s *suspect) successUnseen() bool {
	succeeding := s.claim.Where(func(c *account.Charge) bool { return s.loop.Success.Has(s.lineOf(c)) })
	return succeeding.Cores() <= unseenShare*s.cores
}

// mayMoveData reports whether the function reads or writes, and the kernel's counts do not show that this comes to nothing.
func (s *suspect) mayMoveData(p *findings.Pass) bool {
	io, uncounted := facts.Transfers.Get(p.Set)
	for _, kind := range []facts.CallKind{facts.Read, facts.Write} {
		calls := s.claim.Where(func(c *account.Charge) bool {
			return facts.KindOfCall(p.Code.Library(c.Stack)) == kind && !isReporting(c.Stack)
		})
		makesCalls := calls.Cores() >= strayShare*s.cores || kind == facts.Read && s.spent[reading] >= strayShare
		if makesCalls && (uncounted != nil || io.Of(kind).MeanBytes >= strayBytes) {
			return true
		}
	}
	return false
}

// readsNothing reports whether the function's calls bring no data: they end before the kernel, as they do on what is closed, or come back empty.
func (s *suspect) readsNothing(p *findings.Pass) bool {
	own := s.claim.Own()
	inKernel := own.Of(stacks.Syscalls)
	if inKernel.Cores() < unseenShare*s.cores {
		buffered := own.Under("bufio.(*Reader).", "bufio.(*Scanner).")
		handlingBytes := buffered.Under("runtime.memmove", "bufio.dropCR", "unicode/utf8.")
		bufferIsDry := buffered.Cores() >= mostly*s.cores && handlingBytes.Cores() < unseenShare*s.cores
		return bufferIsDry || own.Under(descriptorCalls...).Cores() >= mostly*own.Cores()
	}
	reads := facts.Transfers.Of(p.Set).Reads
	if s.spent[reading] < mostly/2 || reads.MeanBytes >= smallBytes {
		return false
	}
	// Kernel frames show whether anything is copied to the process.
	if inReads := inKernel.Under("ksys_read", "__x64_sys_read", "__arm64_sys_read"); inReads.Cores() >= strayShare*s.cores {
		return inReads.Where(copiesData).Cores() < unseenShare*inReads.Cores()
	}
	limit := emptyBytes
	if inKernel.Under("bufio.", "net.").Cores() >= mostly*inKernel.Cores() { // these ask for many bytes at a time
		limit = strayBytes
	}
	return reads.PerSecond >= smallIORate && reads.MeanBytes < limit
}

func copiesData(c *account.Charge) bool {
	return slices.ContainsFunc(c.Stack, func(f *stacks.Frame) bool {
		return f.Kernel && (strings.Contains(f.Function, "copy") || strings.Contains(f.Function, "clear_user") || strings.Contains(f.Function, "rep_"))
	})
}
