// Package diagnose turns a capture into evidence, and evidence into findings.
//
// A rule asks for CPU by stack or for goroutines by wait site, and never learns which
// source supplied them. A rule whose evidence is missing is "not checked", never passed.
package diagnose

import (
	"fmt"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/units"
)

// A Rule finds one cause.
type Rule struct {
	Name string `json:"name"`
	// Finds, PointsAt and Doc describe it, in Markdown.
	Finds    string `json:"finds"`
	PointsAt string `json:"points_at"`
	Doc      string `json:"doc"`
	// Needs is the evidence without which Check is not called. Wants is the evidence
	// without which Check may still find the cause, but cannot rule it out.
	Needs, Wants Need                      `json:"-"`
	Check        func(*Evidence) []Finding `json:"-"`
}

// A Need is a set of kinds of evidence.
type Need uint

// The kinds of evidence.
const (
	CPUStacks      Need = 1 << iota // Evidence.CPU
	FullCPU                         // and its stacks cover most of the process's CPU
	Scheduling                      // Evidence.Trace
	ProcUse                         // Evidence.Pace's Ps and wake-ups
	RunQueues                       // Evidence.Pools
	TimerUse                        // what timers do: from the trace, or from Evidence.Runtime with the CPU profile
	CallRates                       // how often the process reads and writes: from the trace, or from Evidence.Kernel with the CPU profile
	ProcCount                       // Evidence.Procs
	WaitSites                       // Evidence.Waits
	WaitAverages                    // and they are averages over time, not one moment
	HeapSize                        // Evidence.Heap or Evidence.Runtime.Collections
	HeapStacks                      // Evidence.Heap, with one state or more
	HeapTrend                       // enough of either to rule out growth
	GoroutineTrend                  // Evidence.Goroutines, with enough points to show a trend
	CPUSupply                       // Evidence.Kernel's throttling or waiting for a CPU
	GCPace                          // Evidence.Pace's cycles, allocation and live heap
	StartRate                       // Evidence.Pace.Started
	Callers                         // Evidence.Calling
	lastNeed
)

// Severity orders findings.
type Severity int

// The severities.
const (
	Low Severity = iota + 1 // advice
	Medium
	High
)

var severityNames = [...]string{Low: "low", Medium: "medium", High: "high"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// ParseSeverity reads a severity's name.
func ParseSeverity(name string) (Severity, error) {
	for s := Low; s <= High; s++ {
		if s.String() == name {
			return s, nil
		}
	}
	return 0, fmt.Errorf("%q is no severity; write low, medium or high", name)
}

// A Location is a line of the target's source. It is all zero where a finding has none.
type Location struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Source   string `json:"source,omitempty"` // the line's text, if its file is at hand
}

// At returns the location of a frame.
func At(f stacks.Frame) Location { return Location{Function: f.Function, File: f.File, Line: f.Line} }

// A Finding is one cause, at one place.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Title    string   `json:"title"`
	Location Location `json:"location"`
	// Caller is the main module's call, where Location is in a dependency.
	Caller   *Location `json:"caller,omitempty"`
	Evidence []string  `json:"evidence"`
	Cost     string    `json:"cost"`
	// Cores is the CPU that it is estimated to cost; 0 where the cost is latency or memory.
	Cores float64 `json:"cost_cores,omitempty"`
	Fix   string  `json:"fix"`
	// Verify is the command that tests the fix, and VerifyNote what to know before running it.
	// Recheck is the diagnosis that fails while the finding stands, and is Verify where no experiment is possible.
	Verify     string `json:"verify"`
	VerifyNote string `json:"verify_note,omitempty"`
	Recheck    string `json:"recheck"`
	// Known is set for a finding that the baseline has too, and no less severe.
	Known bool `json:"known,omitempty"`
	// Absorbed names the rules whose findings were symptoms of this one.
	Absorbed []string `json:"absorbed,omitempty"`

	// Stack leads to Location.
	Stack stacks.Stack `json:"-"`
	// Weight ranks findings of one severity: the share of the process's CPU, or of its
	// goroutines' active time, that is lost.
	Weight float64 `json:"-"`
	// Growth is the bytes a second by which the heap grows, for a finding about that.
	Growth float64 `json:"-"`
	// Explains, if set, reports whether another rule's finding is a symptom of this one.
	Explains func(symptom *Finding) bool `json:"-"`
	// Try is set, as NAME=A,B,C, where the fix is to choose a value for a variable of the environment.
	Try string `json:"-"`
	// Outside is set where the cause is in the machine or the container, so that a rebuild cannot show the fix.
	Outside bool `json:"-"`
	// Diffuse is set where the cost is the sum of many places, and Location only the largest.
	Diffuse bool `json:"-"`
	// Settle is set when only a longer capture can confirm the finding.
	Settle bool `json:"-"`
}

// Say adds a sentence of evidence.
func (f *Finding) Say(format string, args ...any) {
	f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
}

// Locate points the finding at a site.
func (f *Finding) Locate(s *Site) { f.Location, f.Stack = At(s.At), s.Stack }

// Near reports whether either finding's function is on the other's stack.
func (f *Finding) Near(g *Finding) bool {
	return f.Location.Function != "" && g.Stack.Has(f.Location.Function) || g.Location.Function != "" && f.Stack.Has(g.Location.Function)
}

// The bars for a cost in CPU. Each has a floor in cores, because a nearly idle
// program spends a large share of nearly nothing.
const (
	highShare, highCores     = 0.20, 0.10 // worth a change this week
	mediumShare, mediumCores = 0.10, 0.04 // worth a look
)

// Charge gives the finding a cost in CPU, and the severity that this cost earns.
func (f *Finding) Charge(e *Evidence, cores float64) {
	share := 0.0
	if load := e.Load(); load > 0 {
		cores = min(cores, load)
		share = cores / load
	}
	f.Cores, f.Weight, f.Severity = cores, share, Low
	switch {
	case share >= highShare && cores >= highCores:
		f.Severity = High
	case share >= mediumShare && cores >= mediumCores:
		f.Severity = Medium
	}
	f.Cost = "about " + units.Cores(cores)
	if cores < 0.005 {
		f.Cost = units.Cores(max(cores, 0.001))
	}
	if share > 0 {
		f.Cost += ", " + units.Percent(share) + " of the process's CPU"
	}
	f.Cost += " (estimated)"
}
