package rules

import (
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/account"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// A use is what a piece of a loop's time is good for.
type use uint8

const (
	computing use = iota // in user code itself
	inLibrary            // in a library that is none of those below
	yielding             // runtime.Gosched
	polling              // a channel, a flag, a lock or the clock
	reading              // from a file or a socket
	calling              // the kernel or another process
	failing              // making errors
	reporting            // logging, formatting and garbage
	uses
)

var (
	// wrappingErrors are called after every system call, and allocate only if it failed.
	wrappingErrors = []string{"os.NewSyscallError", "os.(*File).wrapErr", "net.wrapSyscallError"}
	polls          = []string{
		"runtime.select", "runtime.chanrecv", "runtime.chanlen", "context.", "sync.(*Mutex).", "sync.(*RWMutex).",
		"internal/sync.(*Mutex).", "time.Now", "time.Since", "time.Until", "time.Time.Before", "time.Time.After", "time.Time.Sub", "time.Time.Compare",
		"time.Sleep", "container/list.(*List).Len", "container/list.(*List).Front",
	}
	// handingOver shows that a channel operation did find or wait for its other end.
	handingOver = []string{"runtime.send", "runtime.recv", "runtime.goready", "runtime.gopark"}
	inputs      = []string{
		"os.(*File).Read", "net.(*conn).Read", "net.(*UDPConn).Read", "syscall.Read", "bufio.(*Reader).", "bufio.(*Scanner).", "fmt.Fscan", "fmt.Scan", "io.ReadFull",
	}
	wholeReads = []string{"os.ReadFile", "os.(*File).ReadDir", "os.(*File).Readdir"}
	clients    = []string{
		"net.(*Dialer).", "net/http.(*Client).", "net/http.(*Transport).", "net/http.(*bodyEOFSignal).",
		"net/rpc.", "database/sql.", "os/exec.", "google.golang.org/grpc.",
	}
)

func classifyUse(p *findings.Pass, c *account.Charge) use {
	library := p.Code.Library(c.Stack)
	switch {
	case library.Under("runtime.Gosched"):
		return yielding
	case c.Turn != nil && c.Turn.Reason == facts.Preempted, library.Under("runtime.asyncPreempt"):
		return computing
	case makesError(c, library):
		return failing
	case library.Under(inputs...) && !library.Under(wholeReads...):
		return reading
	case isReporting(c.Stack):
		return reporting
	case c.Activity == stacks.Syscalls, c.Stack.Under(clients...), library.Under("os.", "net."):
		return calling
	case c.Activity.IsGarbage():
		return reporting
	case isPoll(library):
		return polling
	case !slices.ContainsFunc(library, func(f *stacks.Frame) bool { return !f.Kernel }):
		return computing
	}
	return inLibrary
}

func isReporting(s stacks.Stack) bool { return s.Does(stacks.Logging) || s.Under("fmt.") }

func makesError(c *account.Charge, library stacks.Stack) bool {
	if library.Does(stacks.MakingErrors) || c.Activity.IsGarbage() && library.Under(wrappingErrors...) {
		return true
	}
	// An error's text is made by its Error method. A logger's method of that name only writes a line.
	return slices.ContainsFunc(c.Stack, func(f *stacks.Frame) bool {
		return strings.HasSuffix(f.Function, ".Error") && !stacks.Stack{f}.Does(stacks.Logging)
	})
}

func isPoll(library stacks.Stack) bool {
	if i := library.Index("sync/atomic."); i >= 0 && !library.Under("sync.", "internal/sync.", "context.") {
		return strings.Contains(library[i].Function, "Load") // the other operations change something
	}
	return library.Under(polls...) && !library.Under(handingOver...)
}
