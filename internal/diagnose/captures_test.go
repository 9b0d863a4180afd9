package diagnose

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// These tests take the whole path from a capture to a report. testdata/README.md says where the captures come from.

const captureEnding = ".gowhy.gz"

func open(t *testing.T, name string) *capture.Capture {
	t.Helper()
	c, err := collect.Collect(t.Context(), []string{filepath.Join("testdata", name+captureEnding)}, collect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func readTestdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// eachCapture runs a test for each capture whose name matches a pattern.
func eachCapture(t *testing.T, pattern string, test func(t *testing.T, name string)) {
	files, err := fs.Glob(os.DirFS("testdata"), pattern+captureEnding)
	if err != nil || len(files) == 0 {
		t.Fatalf("no capture matches %s: %v", pattern, err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(file, captureEnding)
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// A fault is a rule, and the lines that its finding may name.
type fault struct {
	rule  string
	lines []string
}

// faultsOf reads NAME.want, which has a line for each fault in the order of their cost, or says "healthy".
func faultsOf(t *testing.T, name string) (faults []fault) {
	t.Helper()
	for line := range strings.Lines(readTestdata(t, name+".want")) {
		if words := strings.Fields(line); words[0] != "healthy" {
			faults = append(faults, fault{words[0], words[1:]})
		}
	}
	return faults
}

func lineOf(f findings.Finding) string {
	return fmt.Sprintf("%s:%d", path.Base(f.Location.File), f.Location.Line)
}

func describe(r *Report) (text string) {
	for _, f := range r.Findings {
		text += fmt.Sprintf("\n%s %s at %s %q", f.Severity, f.Rule, lineOf(f), f.Evidence)
	}
	return text + fmt.Sprint("\nnot checked: ", r.NotChecked)
}

// aboveAdvice returns the findings that accuse, whether the program or the machine.
func aboveAdvice(r *Report) []findings.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f findings.Finding) bool { return f.Severity == findings.Low })
}

// checkFaults holds that the findings above advice are the capture's faults, in order.
func checkFaults(t *testing.T, name string, r *Report) {
	t.Helper()
	faults := faultsOf(t, name)
	found := aboveAdvice(r)
	matches := func(want fault, f findings.Finding) bool {
		// Without a heap profile, nothing shows whose memory it is.
		excused := path.Dir(name) == "pid" && f.Rule == "heap-growth" && strings.Contains(strings.Join(f.Evidence, " "), "The line is unknown")
		return f.Rule == want.rule && (len(want.lines) == 0 || excused || slices.Contains(want.lines, lineOf(f)))
	}
	if !slices.EqualFunc(faults, found, matches) {
		t.Errorf("got:%s\nwant above low: %v", describe(r), faults)
	}
	for _, f := range found {
		explained := f.Title != "" && len(f.Evidence) > 0 && f.Cost.Text != "" && f.Fix != ""
		if !explained || !strings.HasPrefix(f.Verify, "gowhy diagnose ") {
			t.Errorf("got %+v\nwant a title, evidence, a cost, a fix and a diagnosis to run again", f)
		}
	}
}

func sourceNamed(r *Report, name string) capture.Source {
	if i := slices.IndexFunc(r.Sources, func(s capture.Source) bool { return s.Name == name }); i >= 0 {
		return r.Sources[i]
	}
	return capture.Source{}
}

func TestCapturesByURL(t *testing.T) {
	eachCapture(t, "*", func(t *testing.T, name string) { checkFaults(t, name, diagnose(t, open(t, name))) })
}

// These are of stripped PIE binaries that link no pprof.
func TestCapturesByPid(t *testing.T) {
	eachCapture(t, "pid/*", func(t *testing.T, name string) {
		r := diagnose(t, open(t, name))
		checkFaults(t, name, r)
		if heap := sourceNamed(r, "heap"); heap.Status != capture.Empty {
			t.Errorf("the heap source is %+v; want it empty, since heap profiling is off", heap)
		}
	})
}

// clockCores works out the process's CPU from the capture's readings, apart from the code under test.
func clockCores(t *testing.T, c *capture.Capture) float64 {
	t.Helper()
	readings, err := c.Of(capture.Counters)[0].Readings()
	if err != nil {
		t.Fatal(err)
	}
	// Go's own profile covers only a part of the capture.
	if profiles := c.Of(capture.CPU); len(profiles) > 0 {
		first := slices.IndexFunc(readings, func(r capture.Reading) bool { return r.Time.After(profiles[0].Start) }) - 1
		last := slices.IndexFunc(readings, func(r capture.Reading) bool { return !r.Time.Before(profiles[len(profiles)-1].End) })
		readings = readings[first : last+1]
	}
	first, last := readings[0], readings[len(readings)-1]
	return (last.CPUSeconds - first.CPUSeconds) / last.Time.Sub(first.Time).Seconds()
}

func TestAccountAddsUpToTheClock(t *testing.T) {
	test := func(t *testing.T, name string) {
		c := open(t, name)
		r := diagnose(t, c)
		if r.Costs.CPU == nil || r.Verdict == "" {
			t.Fatalf("got the account %v and the verdict %q; want both", r.Costs.CPU, r.Verdict)
		}
		sum := 0.0
		for _, e := range r.Costs.CPU.Entries {
			sum += e.Amount
		}
		if clock := clockCores(t, c); math.Abs(sum-clock) > 0.02*clock {
			t.Errorf("the entries add up to %.4f cores; want the clock's %.4f, within 2%%", sum, clock)
		}
		last := r.Costs.CPU.Entries[len(r.Costs.CPU.Entries)-1]
		if !last.Remainder {
			t.Errorf("the last entry is %q; want the remainder", last.What)
		}
		if coverage := r.CPU.Coverage; coverage != nil && *coverage > 0.9 && last.Share >= 0.1 {
			t.Errorf("at a coverage of %.2f, the remainder is %.2f; want under 0.1", *coverage, last.Share)
		}
	}
	eachCapture(t, "*", test)
	eachCapture(t, "pid/*", test)
}

// The other tests show that files of the first release open only for as long as nobody records them again.
func TestCapturesOfTheFirstReleaseAreUnchanged(t *testing.T) {
	for line := range strings.Lines(readTestdata(t, "release-0.1.0.sha256")) {
		want, file, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if got := fmt.Sprintf("%x", sha256.Sum256([]byte(readTestdata(t, file)))); got != want {
			t.Errorf("%s has the SHA-256 %s; want %s", file, got, want)
		}
	}
}

func TestAdviceFitsTheGoVersion(t *testing.T) {
	for version, want := range map[string]bool{"go1.18.10": false, "go1.19": true, "go1.26.8 X:nogreenteagc": true, "": true} {
		c := open(t, "gc-pressure")
		c.Process.GoVersion = version
		if fix := diagnose(t, c).Findings[0].Fix; strings.Contains(fix, "GOMEMLIMIT") != want {
			t.Errorf("for %q, the fix is %q; want it to name GOMEMLIMIT: %t", version, fix, want)
		}
	}
}

func TestWhatPprofMissesIsExplained(t *testing.T) {
	r := diagnose(t, open(t, "long-syscalls"))
	pprof, perf := r.CPU.Accounts[0], r.CPU.Accounts[1]
	if *pprof.Coverage > 0.5 || *perf.Coverage < 0.85 || !perf.Used {
		t.Errorf("pprof covers %.2f, and perf events %.2f (used: %t); want under 0.5, and over 0.85 and used", *pprof.Coverage, *perf.Coverage, perf.Used)
	}
	for _, want := range []string{"pprof misses", "in system calls", "demo.prepareArena", "one long call"} {
		if !strings.Contains(strings.Join(r.Warnings, " "), want) {
			t.Errorf("the warnings are %q; want %q in them", r.Warnings, want)
		}
	}
}

// without returns a copy of a capture that lacks some kinds of part.
func without(c *capture.Capture, drop func(capture.Kind) bool) *capture.Capture {
	fewer := *c
	fewer.Parts = slices.DeleteFunc(slices.Clone(c.Parts), func(p *capture.Part) bool { return drop(p.Kind) })
	fewer.Sources = nil
	return &fewer
}

// Whichever source is lost, a healthy program is not accused, and a sick one is not cleared.
func TestLosingASource(t *testing.T) {
	test := func(t *testing.T, name string) {
		whole := open(t, name)
		faults := faultsOf(t, name)
		kinds := map[capture.Kind]bool{}
		for _, part := range whole.Parts {
			kinds[part.Kind] = true
		}
		for lost := range kinds {
			r := diagnose(t, without(whole, func(k capture.Kind) bool { return k == lost }))
			if len(faults) == 0 && len(aboveAdvice(r)) > 0 {
				t.Errorf("without the %s, got:%s\nwant nothing above low", lost, describe(r))
			}
			for _, want := range faults {
				found := slices.ContainsFunc(r.Findings, func(f findings.Finding) bool { return f.Rule == want.rule })
				if !found && slices.Contains(r.Checked, want.rule) {
					t.Errorf("without the %s, got:%s\nwant %s found or not checked", lost, describe(r), want.rule)
				}
			}
		}
	}
	eachCapture(t, "*", test)
	eachCapture(t, "pid/*", test)
}

func TestOneSourceIsEnough(t *testing.T) {
	for _, c := range []struct {
		name string
		kind capture.Kind
	}{
		{"lock-contention", capture.Trace}, {"lock-contention", capture.Goroutine}, {"channel-contention", capture.Trace},
		{"channel-contention", capture.CPU}, {"syscall-churn", capture.Trace}, {"syscall-churn", capture.CPU},
		{"slice-growth", capture.CPU}, {"gc-pressure", capture.CPU}, {"map-heavy", capture.CPU},
		{"goroutine-leak", capture.Goroutine}, {"heap-growth", capture.Heap}, {"busy-loop", capture.CPU},
		{"frequent-wakeups", capture.Trace},
	} {
		t.Run(c.name+" from "+string(c.kind), func(t *testing.T) {
			r := diagnose(t, without(open(t, c.name), func(k capture.Kind) bool { return k != c.kind }))
			if len(r.Findings) == 0 || r.Findings[0].Rule != c.name || r.Findings[0].Location.Line == 0 {
				t.Errorf("got:%s\nwant %s first, with a line", describe(r), c.name)
			}
		})
	}
}

func TestEmptyContentionProfilesAreNotGoodNews(t *testing.T) {
	r := diagnose(t, without(open(t, "lock-contention"), func(k capture.Kind) bool { return k != capture.Block && k != capture.Mutex }))
	for name, call := range map[string]string{"block": "runtime.SetBlockProfileRate(", "mutex": "runtime.SetMutexProfileFraction("} {
		s := sourceNamed(r, name)
		if s.Status != capture.Empty || !strings.Contains(s.Reason, "probably switched off") || !strings.Contains(s.Reason, call) {
			t.Errorf("the %s source is %+v; want it empty, probably switched off, and %q", name, s, call)
		}
	}
	if len(r.Checked) > 0 {
		t.Errorf("%v passed; want no rule checked", r.Checked)
	}
}

func TestTinyHeapIsToldFromHeavyAllocation(t *testing.T) {
	for name, fix := range map[string]string{"gc-pressure": "allocate less here", "pid/gc-pressure-d": "set GOGC="} {
		r := diagnose(t, open(t, name))
		if !r.Reaches(findings.Medium) || !strings.HasPrefix(r.Findings[0].Fix, fix) {
			t.Errorf("%s gives:%s\nwant a fault whose fix begins with %q", name, describe(r), fix)
		}
	}
}
