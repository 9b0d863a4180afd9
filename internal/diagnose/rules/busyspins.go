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

// This file holds the ways in which busy-loop tells that a loop gets nothing done.

const (
	// spinShare is the part of a loop's time that must go to yielding or looking. The rest is the loop's own tests and jumps.
	spinShare = 0.6
	// strayShare is the part of a loop's time that may be something else, such as the odd message that does arrive.
	strayShare = 0.1
	// callingShare is the part of a failing loop's time that must go to the call, its error and the log.
	callingShare = 0.6
	// errorShare is the part of a loop's time spent making errors that shows one in most turns.
	errorShare = 0.01
	// restingShare is the part of the time that a loop waits, from which it has a pause. A timer that is due at once takes less.
	restingShare = 0.05
	// strayBytes is the most that a little honest I/O adds to the mean size of calls that move nothing. The kernel counts for the whole process.
	strayBytes = 8
)

// A use is what a piece of a loop's time is good for.
type use uint8

const (
	computing use = iota // in user code itself
	inLibrary            // in a library that is none of those below
	yielding             // runtime.Gosched
	looking              // at a channel, a flag, a lock or the clock
	reading              // from a file or a socket
	calling              // the kernel or another process
	failing              // making errors
	reporting            // logging, formatting and the garbage that they leave
	uses
)

var (
	makingErrors = []string{"fmt.Errorf", "errors.New", "errors.Join", "github.com/pkg/errors.", "google.golang.org/grpc/status.Error"}
	// wrappingErrors are called after every system call, and allocate only if it failed.
	wrappingErrors = []string{"os.NewSyscallError", "os.(*File).wrapErr", "net.wrapSyscallError"}
	handingOver    = []string{"runtime.send", "runtime.recv", "runtime.goready", "runtime.gopark"}
	looksAround    = []string{
		"runtime.select", "runtime.chanrecv", "runtime.chansend", "runtime.chanlen", "context.", "sync/atomic.", "sync.(*Mutex).", "sync.(*RWMutex).",
		"internal/sync.(*Mutex).", "time.Now", "time.Since", "time.Until", "time.Time.Before", "time.Time.After", "time.Time.Sub", "time.Time.Compare", "time.Sleep",
		"container/list.(*List).Len", "container/list.(*List).Front",
	}
	readsInput      = []string{"os.(*File).Read", "net.(*conn).Read", "net.(*UDPConn).Read", "syscall.Read", "bufio.(*Reader).", "bufio.(*Scanner).", "fmt.Fscan", "fmt.Scan", "io.ReadFull"}
	descriptorCalls = []string{"os.(*File).", "net.(*conn).", "net.(*UDPConn).", "net.(*TCPListener).Accept", "net.(*UnixListener).Accept"}
	clients         = []string{"net.(*Dialer).", "net/http.(*Client).", "net/http.(*Transport).", "net/http.(*bodyEOFSignal).", "net/rpc.", "database/sql.", "os/exec.", "google.golang.org/grpc."}
	logs            = []string{"log.", "log/slog.", "fmt.", "go.uber.org/zap", "github.com/sirupsen/logrus.", "github.com/rs/zerolog.", "k8s.io/klog"}
)

func classifyUse(p *findings.Pass, c *account.Charge) use {
	library := p.Code.Library(c.Stack)
	isErrorText := func(f *stacks.Frame) bool { return strings.HasSuffix(f.Function, ".Error") && !f.Is(logs...) }
	switch {
	case library.Under("runtime.Gosched"):
		return yielding
	case c.Turn != nil && c.Turn.Reason == facts.Preempted, library.Under("runtime.asyncPreempt") && len(library) <= 2:
		return computing
	case library.Under(makingErrors...), c.Activity.IsGarbage() && library.Under(wrappingErrors...), slices.ContainsFunc(c.Stack, isErrorText):
		return failing
	case library.Under(readsInput...) && !library.Under("os.ReadFile", "os.(*File).ReadDir", "os.(*File).Readdir"):
		return reading
	case c.Stack.Under(logs...):
		return reporting
	case c.Activity == stacks.Syscalls, c.Stack.Under(clients...), library.Under("os.", "net."):
		return calling
	case c.Activity.IsGarbage():
		return reporting
	case library.Under(looksAround...) && !library.Under(handingOver...):
		return looking
	case !slices.ContainsFunc(library, func(f *stacks.Frame) bool { return !f.Kernel }):
		return computing
	}
	return inLibrary
}

// spin returns the finding, less its place and claim, if the function gets nothing done.
func (s *suspect) spin(p *findings.Pass) (f findings.Finding, ok bool) {
	idle := s.spent[yielding] + s.spent[looking]
	onlyLooks := idle >= spinShare && idle+s.spent[computing] >= 1-strayShare || idle >= 1-2*strayShare
	switch {
	case onlyLooks && s.spent[yielding] >= s.spent[looking]:
		f.Title = "A loop spins, yielding instead of waiting"
		f.Fix = "block until there is work: receive from a channel or wait on a sync.Cond, and use select {} only to stay alive"
		f.Say("%s of its time goes to runtime.Gosched, which gives up the CPU only to take it straight back.", units.Percent(s.spent[yielding]))
	case s.loop != nil && s.loop.Empty && s.neverBlocks(p):
		f.Title = "An empty loop spins"
		f.Fix = "block instead: on a channel, a sync.WaitGroup or a signal, or with select {} to stay alive"
		f.Say("The goroutine never blocks, and the loop changes nothing.")
	case onlyLooks && (s.neverBlocks(p) || s.spinsInBursts(p)):
		f.Title = "A loop spins, looking for work instead of waiting for it"
		f.Fix = "block until there is work: take the default case out of the select, and leave the loop when a channel is closed"
		if s.claim.Of(stacks.Channels).Cores() < strayShare*s.cores {
			f.Fix = "block until there is work: on a channel, a sync.Cond or a timer"
		}
		// The select says more about such a loop than what it does while it finds nothing.
		if selecting := s.claim.Of(stacks.Channels).HeaviestLine(s.site.At.Function); selecting != nil {
			s.site = selecting
		}
		f.Say("The loop does not block, and %s of its time goes to looking at channels, flags, locks or the clock.", units.Percent(idle))
	default:
		return s.failure(p)
	}
	return f, true
}

// spinsInBursts reports whether a loop that only looks does so without waiting, in a goroutine that does wait elsewhere.
// Taking items from a channel or from behind a lock looks the same in a profile, so the code must show that it is not that.
func (s *suspect) spinsInBursts(p *findings.Pass) bool {
	if s.loop == nil || s.loop.Counted || s.blocksOften(p) {
		return false
	}
	if s.loop.Polls {
		return true
	}
	locking := s.claim.Under("runtime.lock", "runtime.unlock", "runtime.selectgo", "sync.", "internal/sync.").Cores()
	// Watching the clock for a moment is a way to wait less than a sleep can.
	watchesClock := s.claim.Under("time.").Cores() >= mostly*s.cores
	return locking < strayShare*s.cores && (watchesClock && s.isOutermost(p) || s.claim.Of(stacks.Channels).Cores() >= strayShare*s.cores)
}

// failure returns the finding if the function repeats a call that fails.
func (s *suspect) failure(p *findings.Pass) (f findings.Finding, ok bool) {
	inCalls := s.spent[reading] + s.spent[calling] + s.spent[failing]
	// A loop over data makes errors for the bad items, and that is its job, so they count only beside calls out of the process.
	callsOut := s.spent[reading]+s.spent[calling] >= strayShare
	makesErrors := s.spent[failing] >= errorShare && callsOut
	retries := s.retriesAtOnce() && (makesErrors || !s.movesData(p))
	onlyCalls := inCalls >= strayShare && inCalls+s.spent[reporting] >= callingShare
	// Preparing a request can cost more than sending it, and is as wasted if no turn ever succeeds.
	neverSucceeds := retries && s.loop.Success.First > 0 && s.spent[failing] > 0
	if !onlyCalls && !neverSucceeds {
		return f, false
	}
	readsNothing := s.readsNothing(p)
	hasPause := s.pauses(p, retries) || !s.isOutermost(p) && !retries
	// A request costs so much more than its error that few samples show it. A client that succeeds makes none at all.
	asksOthers := s.claim.Under(clients...).Cores() >= mostly*s.cores && s.ownErrors(p) >= errorShare/4*s.cores
	switch {
	case s.neverBlocks(p) && (makesErrors || retries || readsNothing):
	case !hasPause && (makesErrors || (retries || asksOthers) && s.spent[failing] > 0):
	default:
		return f, false
	}
	f.Title = "A call that fails is retried at once, for ever"
	f.Fix = "pause before trying again, longer each time, and give up on an error that cannot pass; then find out why it fails"
	if readsNothing && s.spent[reading] > s.spent[calling] || s.spent[reading] > mostly*inCalls && s.spent[calling] == 0 {
		f.Title = "A loop keeps reading what is closed or has ended"
		f.Fix = "leave the loop when the read returns an error, io.EOF included"
	}
	f.Say("The loop never pauses.")
	if onlyCalls {
		f.Say("%s of its time goes to its call and what comes back.", units.Percent(inCalls+s.spent[reporting]))
	}
	if s.spent[failing] > 0 {
		f.Say("Making errors alone takes %s.", units.Percent(s.spent[failing]))
	}
	if readsNothing {
		f.Say("Its calls move no data.")
	}
	if retries {
		f.Say("In the source, a failure goes round again with no pause, and the lines for a success are not seen to run.")
	}
	return f, true
}

// ownErrors returns the cores in errors that user code makes. A library also makes some on its way to a success.
func (s *suspect) ownErrors(p *findings.Pass) float64 {
	return s.claim.Where(func(c *account.Charge) bool {
		library := p.Code.Library(c.Stack)
		return len(library) > 0 && library[len(library)-1].Is(makingErrors...)
	}).Cores()
}

// pauses reports whether the loop spends time waiting for anything but its call. A client waits for each answer, even for a refusal.
// Retries says that the source shows a retry, so that any wait within the call is for its answer.
func (s *suspect) pauses(p *findings.Pass, retries bool) bool {
	function := s.site.At.Function
	if entry := s.site.Stack.Entry(); !s.codeKnown && entry != nil { // the loop may be further out
		function = entry.Function
	}
	resting := 0.0 // goroutines, on average
	for _, t := range facts.Turns.Of(p.Set) {
		at := t.Stack.Find(function)
		if at < 0 || !t.Slept() {
			continue
		}
		inCall := t.Wait == stacks.Network || p.Code.UserIndex(t.Stack) < at
		awaitsAnswer := t.Stack[:at].Under(clients...) || t.Reason == facts.Returned || retries && inCall
		if t.ByTimer && t.PerSecond < frequentWakes {
			return true
		}
		if t.ByTimer || !awaitsAnswer {
			resting += t.Goroutines
		}
	}
	// A pause longer than the capture ends in no turn.
	for _, w := range facts.Waits.Of(p.Set) {
		if w.Wait == stacks.Sleep && w.Stack.Has(function) {
			resting += w.Blocked
		}
	}
	return resting >= restingShare || !p.Has(facts.Waits) && !p.Has(facts.CountedTurns)
}

// retriesAtOnce reports whether the source goes round after a failure, and the profile shows that a success is rare.
func (s *suspect) retriesAtOnce() bool {
	if s.loop == nil || !s.loop.Retries {
		return false
	}
	succeeding := s.claim.Where(func(c *account.Charge) bool {
		return s.loop.Success.Has(c.Stack[c.Stack.Find(s.site.At.Function)].Line)
	})
	return succeeding.Cores() <= errorShare*s.cores && (s.loop.Success.First > 0 || s.spent[failing] >= errorShare)
}

// movesData reports whether the kernel's counts show that the function's reads or writes succeed.
func (s *suspect) movesData(p *findings.Pass) bool {
	for _, kind := range []facts.CallKind{facts.Read, facts.Write} {
		calls := s.claim.Where(func(c *account.Charge) bool {
			return facts.KindOfCall(p.Code.Library(c.Stack)) == kind && !c.Stack.Under(logs...)
		})
		if calls.Cores() >= mostly*s.cores && facts.Transfers.Of(p.Set).Of(kind).MeanBytes >= strayBytes {
			return true
		}
	}
	return false
}

// readsNothing reports whether the function's calls bring no data: they end before the kernel, as they do on what is closed, or come back empty.
func (s *suspect) readsNothing(p *findings.Pass) bool {
	own := s.claim.Own()
	inKernel := own.Of(stacks.Syscalls)
	if inKernel.Cores() < errorShare*s.cores {
		buffered := own.Under("bufio.(*Reader).", "bufio.(*Scanner).")
		return own.Under(descriptorCalls...).Cores() >= mostly*own.Cores() || buffered.Cores() >= mostly*s.cores && buffered.Where(refills).Cores() < errorShare*s.cores
	}
	all := facts.Transfers.Of(p.Set).Reads
	if s.spent[reading] < mostly/2 || all.MeanBytes >= smallBytes {
		return false
	}
	// Kernel frames show whether anything is copied to the process.
	inReads := inKernel.Under("ksys_read", "__x64_sys_read", "__arm64_sys_read")
	if inReads.Cores() >= strayShare*s.cores {
		return inReads.Where(copiesData).Cores() < errorShare*inReads.Cores()
	}
	wantsMany := inKernel.Under("bufio.", "net.").Cores() >= mostly*inKernel.Cores()
	return all.PerSecond >= smallIORate && (all.MeanBytes < mostly || wantsMany && all.MeanBytes < strayBytes)
}

// refills reports whether a buffered reader is taking in bytes, or searching them.
func refills(c *account.Charge) bool {
	return c.Stack.Under("runtime.memmove", "bufio.dropCR", "unicode/utf8.")
}

func copiesData(c *account.Charge) bool {
	return slices.ContainsFunc(c.Stack, func(f *stacks.Frame) bool {
		return f.Kernel && (strings.Contains(f.Function, "copy") || strings.Contains(f.Function, "clear_user") || strings.Contains(f.Function, "rep_"))
	})
}
