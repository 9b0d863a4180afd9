package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var syscallChurn = diagnose.Rule{
	Name:     "syscall-churn",
	Finds:    "the same files opened and closed over and over; tiny unbuffered reads and writes",
	PointsAt: "the call",
	Doc: `The rule counts system calls by line in the trace, or shares out the kernel's counts by CPU, and takes their cost from the CPU profile. Opening files is
reported from 500 a second. Reads and writes are reported from 5,000 a second if no buffer is on their stack and they are
small: by the kernel's byte counts for a local process, else by how quickly they return. On a socket they must also come in
bursts, since a server that reads one request and writes one reply has nothing to merge. Either must cost a fifth of the CPU
to be more than advice. No source records file names, so a walk over many files is told apart only by its stack.`,
	Wants: diagnose.CallRates | diagnose.FullCPU,
	Check: checkSyscalls,
}

const (
	// Below these rates a second, the calls cannot cost a hundredth of a core.
	openRate, smallIORate = 500, 5000
	// smallBytes is an eighth of bufio's buffer, so that buffering would save most of the calls.
	smallBytes = 512
	// A small call to a file returns within smallFileCall, and one to a socket within smallSocketCall.
	smallFileCall, smallSocketCall = 4 * time.Microsecond, 20 * time.Microsecond
	// Without a trace, calls on a socket come in bursts if there are burstCalls for each
	// goroutine's turn, or oneWay writes for each read.
	burstCalls, oneWay = 6, 1.5
	// Programs that move data spend a tenth of their CPU in the kernel for it; a fifth in one function is a fault.
	syscallAdviceShare, syscallShare = 0.10, 0.20
)

// A churn is what one function asks of the kernel.
type churn struct {
	opens, small *diagnose.Tally // calls a second, by line
	inKernel     float64         // seconds a second, in all its brief calls
}

func opensFile(library stacks.Stack) bool {
	return library.Under("syscall.openat", "syscall.Open", "syscall.CreateFile", "syscall.createFile", "internal/syscall/unix.Openat") &&
		!library.Under("path/filepath.Walk", "io/fs.WalkDir", "os.ReadDir", "os.RemoveAll", "os.CreateTemp")
}

// ioFunctions lists the ways into the kernel, by whether they write.
var ioFunctions = map[bool][]string{
	false: {"internal/poll.(*FD).Read", "internal/poll.(*FD).Pread", "syscall.read", "syscall.pread"},
	true:  {"internal/poll.(*FD).Write", "internal/poll.(*FD).Pwrite", "syscall.write", "syscall.pwrite"},
}

// unbuffered reports whether a stack reads or writes with no buffer in between, and which.
func unbuffered(library stacks.Stack) (reads, writes bool) {
	if len(library) == 0 || library.Under("os.ReadFile", "os.WriteFile", "io.Copy", "io.copyBuffer", "io.ReadAll", "crypto/tls.(*Conn).Read") {
		return false, false
	}
	// A buffer that its owner flushes after every record buffers nothing.
	if library.Under("bufio.") && !strings.HasSuffix(library[len(library)-1].Function, ".Flush") || library.Under("net/http.") {
		return false, false
	}
	return library.Under(ioFunctions[false]...) && !library.Under("internal/poll.(*FD).ReadDirent", "syscall.readlink"),
		library.Under(ioFunctions[true]...)
}

func checkSyscalls(e *diagnose.Evidence) (found []diagnose.Finding) {
	if !e.Has(diagnose.Scheduling) {
		return syscallsByProfile(e)
	}
	cpu := kernelCPU(e)
	functions, order := map[string]*churn{}, []*churn(nil)
	for _, s := range e.Trace.Syscalls {
		i := e.Code.UserIndex(s.Stack)
		if i < 0 || s.Calls.Count == 0 || s.Stack.IsProfiler() {
			continue
		}
		c := functions[s.Stack[i].Function]
		if c == nil {
			c = &churn{opens: e.NewTally(), small: e.NewTally()}
			functions[s.Stack[i].Function], order = c, append(order, c)
		}
		library, rate, typical := s.Stack[:i], e.Trace.PerSecond(s.Calls.Count), s.Calls.Quantile(0.5)
		if typical <= diagnose.BriefSyscall {
			c.inKernel += rate * typical.Seconds()
		}
		if !e.Trace.TimesSyscalls {
			typical = time.Duration(cpu.At(*s.Stack[i]) / rate * float64(time.Second))
		}
		reads, writes := unbuffered(library)
		switch socket := library.Under("net."); {
		case opensFile(library):
			c.opens.Add(s.Stack, rate)
		case !reads && !writes, socket && float64(s.InBurst) < mostly*float64(s.Calls.Count):
		case isSmall(e, writes, socket, typical):
			c.small.Add(s.Stack, rate)
		}
	}
	for _, c := range order {
		var f diagnose.Finding
		switch {
		case c.opens.Total >= openRate:
			f = reopenFinding(c.opens.Lines()[0])
			f.Say("It opens %s files a second, and closes each again.", units.About(c.opens.Total))
		case c.small.Total >= smallIORate:
			f = smallIOFinding(c.small.Lines()[0])
			f.Say("It makes %s unbuffered reads or writes a second%s.", units.About(c.small.Total), meanSize(e, f.Stack))
		default:
			continue
		}
		// Where the profile missed the calls, the trace's own timing of them stands in.
		cores := cpu.In(f.Location.Function)
		if chargeSyscalls(e, &f, max(cores, min(c.inKernel, cores+e.Load()-e.CPU.Profiled()))) {
			found = append(found, f)
		}
	}
	return found
}

func calls(e *diagnose.Evidence, writes bool) diagnose.Calls {
	if writes {
		return e.Kernel.Writes
	}
	return e.Kernel.Reads
}

// isSmall judges by bytes where the kernel counted them. The counts are the whole
// process's, but calls frequent enough to be reported dominate them.
func isSmall(e *diagnose.Evidence, writes, socket bool, typical time.Duration) bool {
	switch mean := calls(e, writes).MeanBytes; {
	case mean > 0:
		return mean < smallBytes
	case socket:
		return typical <= smallSocketCall
	}
	return typical <= smallFileCall
}

func meanSize(e *diagnose.Evidence, s stacks.Stack) string {
	_, writes := unbuffered(e.Code.Library(s))
	mean := calls(e, writes).MeanBytes
	if mean == 0 {
		return ", each returning within microseconds"
	}
	return ", and the process moves " + units.Bytes(mean) + " per call"
}

// kernelCPU tallies system calls, and the library's own work on the way to them.
func kernelCPU(e *diagnose.Evidence) *diagnose.Tally {
	return e.CPUWhere(func(s diagnose.CPUSample) bool {
		return s.Activity == stacks.Syscalls || s.Activity != stacks.Profiling && e.Code.Library(s.Stack).Under("os.", "internal/poll.")
	})
}

// syscallsByProfile works without a trace. A profile does not show the size of a read
// or write, so without the kernel's counts only opening and closing can be told from honest I/O.
func syscallsByProfile(e *diagnose.Evidence) (found []diagnose.Finding) {
	cpu := kernelCPU(e)
	opening := e.CPUWhere(func(s diagnose.CPUSample) bool { return opensFile(e.Code.Library(s.Stack)) })
	for _, site := range opening.Functions() {
		f := reopenFinding(site)
		f.Say("Opening files takes %s.", units.Cores(site.Weight))
		if site.Weight >= syscallAdviceShare/2*e.CPU.Base() && chargeSyscalls(e, &f, cpu.In(site.At.Function)) {
			found = append(found, f)
		}
	}
	for _, writes := range []bool{false, true} {
		for _, site := range smallCalls(e, writes).Functions() {
			f := smallIOFinding(site)
			f.Say("It makes about %s unbuffered reads or writes a second%s.", units.About(site.Weight), meanSize(e, f.Stack))
			known := slices.ContainsFunc(found, func(g diagnose.Finding) bool { return g.Location.Function == site.At.Function })
			if !known && site.Weight >= smallIORate && chargeSyscalls(e, &f, cpu.In(site.At.Function)) {
				found = append(found, f)
			}
		}
	}
	return found
}

// smallCalls shares the process's reads or writes out among the lines by their CPU, if they
// are small, and tallies the unbuffered ones in calls a second.
func smallCalls(e *diagnose.Evidence, writes bool) *diagnose.Tally {
	small, all := e.NewTally(), calls(e, writes)
	if all.PerSecond == 0 || all.MeanBytes >= smallBytes {
		return small
	}
	// A server that answers each request reads at least as often as it writes, and once more to find nothing there.
	bursts := e.Pace.Turns != nil && all.PerSecond >= burstCalls**e.Pace.Turns || writes && all.PerSecond >= oneWay*e.Kernel.Reads.PerSecond
	total := e.CPUWhere(func(s diagnose.CPUSample) bool { return s.Stack.Under(ioFunctions[writes]...) }).Total
	for _, s := range e.CPU.Samples {
		library := e.Code.Library(s.Stack)
		if r, w := unbuffered(library); (writes && w || !writes && r) && (bursts || !library.Under("net.")) {
			small.Add(s.Stack, all.PerSecond*s.Cores/total)
		}
	}
	return small
}

func reopenFinding(site *diagnose.Site) (f diagnose.Finding) {
	f.Title = "Files are opened and closed over and over"
	f.Fix = "if they are the same files, keep them open, or keep what was read and refresh it on a timer"
	f.Locate(site)
	return f
}

func smallIOFinding(site *diagnose.Site) (f diagnose.Finding) {
	f.Title = "Every few bytes cost a system call"
	f.Fix = "put a bufio.Reader or bufio.Writer in between, and flush once for many records"
	f.Locate(site)
	return f
}

// chargeSyscalls gives f its cost, and reports whether that is worth a finding.
func chargeSyscalls(e *diagnose.Evidence, f *diagnose.Finding, cores float64) bool {
	if f.Charge(e, cores); cores < syscallShare*e.CPU.Rest(e.Load()) {
		f.Severity = diagnose.Low
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") || ruleIs(symptom, "gc-pressure") && symptom.Location == f.Location
	}
	return cores >= adviceCores && cores >= syscallAdviceShare*e.CPU.Rest(e.Load())
}
