package rules

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
	"github.com/gowhy/gowhy/internal/demo"
	"github.com/gowhy/gowhy/internal/diagnose"
)

// The captures are of the demos. "go run ./bench/trial -h" says how they are recorded.

func open(t *testing.T, name string) *capture.Capture {
	t.Helper()
	c, err := collect.Collect(t.Context(), []string{filepath.Join("testdata", name+".gowhy.gz")}, collect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func run(t *testing.T, c *capture.Capture) *diagnose.Report {
	t.Helper()
	e, err := diagnose.Gather(t.Context(), c, nil)
	if err != nil {
		t.Fatal(err)
	}
	return diagnose.Diagnose(c, e, All)
}

func describe(r *diagnose.Report) (text string) {
	for _, f := range r.Findings {
		text += fmt.Sprintf("\n%s %s at %s:%d %q", f.Severity, f.Rule, path.Base(f.Location.File), f.Location.Line, f.Evidence)
	}
	return text + fmt.Sprint("\nnot checked: ", r.NotChecked)
}

// check holds a report against name.want: "healthy", or a rule and the lines that it may name.
func check(t *testing.T, name string, r *diagnose.Report) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".want"))
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Fields(string(text))
	if want[0] == "healthy" {
		if r.Reaches(diagnose.Medium) {
			t.Errorf("false alarm:%s", describe(r))
		}
		return
	}
	if !r.Reaches(diagnose.Medium) {
		t.Fatalf("missed:%s", describe(r))
	}
	f := r.Findings[0]
	// Without a heap profile, nothing shows whose memory it is.
	if filepath.Dir(name) == "pid" && f.Rule == "heap-growth" && strings.Contains(strings.Join(f.Evidence, " "), "The line is unknown") {
		want = want[:1]
	}
	if f.Rule != want[0] || len(want) > 1 && !slices.Contains(want[1:], fmt.Sprintf("%s:%d", path.Base(f.Location.File), f.Location.Line)) {
		t.Errorf("want %v first:%s", want, describe(r))
	}
	if len(r.Findings) > 1 && r.Findings[1].Severity > diagnose.Low {
		t.Errorf("one fault gave two findings:%s", describe(r))
	}
	if f.Title == "" || len(f.Evidence) == 0 || f.Cost == "" || f.Fix == "" || !strings.HasPrefix(f.Verify, "gowhy diagnose ") {
		t.Errorf("incomplete: %+v", f)
	}
}

func eachCapture(t *testing.T, test func(t *testing.T, name string)) {
	for _, c := range demo.Cases {
		names := []string{c.Name}
		if c.Sick {
			names = append(names, c.Name+".fixed")
		}
		for _, name := range names {
			t.Run(name, func(t *testing.T) { test(t, name) })
		}
	}
}

func TestDemos(t *testing.T) {
	eachCapture(t, func(t *testing.T, name string) { check(t, name, run(t, open(t, name))) })
}

// These are of stripped PIE binaries that link no pprof.
func TestDemosByPid(t *testing.T) {
	eachCapture(t, func(t *testing.T, name string) {
		name = filepath.Join("pid", name)
		r := run(t, open(t, name))
		if check(t, name, r); !slices.ContainsFunc(r.Sources, func(s capture.Source) bool { return s.Name == "heap" && s.Status == capture.Empty }) {
			t.Errorf("heap profiling should be off: %+v", r.Sources)
		}
	})
}

func TestManyCheapGoroutinesNeedNoPool(t *testing.T) {
	c := open(t, "pid/goroutine-churn")
	e, err := diagnose.Gather(t.Context(), c, nil)
	if err != nil {
		t.Fatal(err)
	}
	// The same starts, beside twenty times as much real work.
	e.CPU.Cores, e.CPU.ProfiledSeconds = 20*e.CPU.Cores, 20*e.CPU.ProfiledSeconds
	r := diagnose.Diagnose(c, e, []diagnose.Rule{goroutineChurn})
	if len(r.Findings) != 1 || r.Reaches(diagnose.Medium) || !strings.Contains(r.Findings[0].Fix, "a pool will not help") {
		t.Error(describe(r))
	}
}

func TestAdviceFitsTheGoVersion(t *testing.T) {
	for version, want := range map[string]bool{"go1.18.10": false, "go1.19": true, "go1.26.8 X:nogreenteagc": true, "": true} {
		c := open(t, "gc-pressure")
		c.Process.GoVersion = version
		if fix := run(t, c).Findings[0].Fix; strings.Contains(fix, "GOMEMLIMIT") != want {
			t.Errorf("for %q: %s", version, fix)
		}
	}
}

func TestWhatPprofMissesIsExplained(t *testing.T) {
	r := run(t, open(t, "long-syscalls"))
	pprof, perf := r.CPU.Accounts[0], r.CPU.Accounts[1]
	if *pprof.Coverage > 0.5 || *perf.Coverage < 0.85 || !perf.Used {
		t.Errorf("pprof covers %.2f, and perf events %.2f", *pprof.Coverage, *perf.Coverage)
	}
	for _, want := range []string{"pprof misses", "in system calls", "demo.prepareArena", "one long call"} {
		if !strings.Contains(strings.Join(r.Warnings, " "), want) {
			t.Errorf("no %q in %q", want, r.Warnings)
		}
	}
}

func TestEveryRuleHasADemo(t *testing.T) {
	for _, rule := range All {
		if c, ok := demo.Find(rule.Name); !ok || !c.Sick {
			t.Errorf("%s has no demo", rule.Name)
		}
	}
}

func without(c *capture.Capture, drop func(capture.Kind) bool) *capture.Capture {
	fewer := *c
	fewer.Parts = slices.DeleteFunc(slices.Clone(c.Parts), func(p *capture.Part) bool { return drop(p.Kind) })
	fewer.Sources = nil
	return &fewer
}

// Whichever source is lost, a healthy program is not accused, and a sick one is not cleared.
func TestLosingASource(t *testing.T) {
	eachCapture(t, func(t *testing.T, name string) {
		whole := open(t, name)
		rule, _ := demo.Find(name)
		for _, lost := range []capture.Kind{capture.CPU, capture.Heap, capture.Goroutine, capture.Trace, capture.Counters} {
			r := run(t, without(whole, func(k capture.Kind) bool { return k == lost }))
			found := slices.ContainsFunc(r.Findings, func(f diagnose.Finding) bool { return f.Rule == name })
			if rule.Sick && !found && slices.Contains(r.Checked, name) || !rule.Sick && r.Reaches(diagnose.Medium) {
				t.Errorf("without the %s:%s", lost, describe(r))
			}
		}
	})
}

func TestOneSourceIsEnough(t *testing.T) {
	for _, c := range []struct {
		name string
		kind capture.Kind
	}{
		{"lock-contention", capture.Trace}, {"lock-contention", capture.Goroutine}, {"channel-contention", capture.Trace},
		{"channel-contention", capture.CPU}, {"syscall-churn", capture.Trace}, {"syscall-churn", capture.CPU},
		{"slice-growth", capture.CPU}, {"gc-pressure", capture.CPU}, {"map-heavy", capture.CPU},
		{"goroutine-leak", capture.Goroutine}, {"heap-growth", capture.Heap},
	} {
		t.Run(c.name+" from "+string(c.kind), func(t *testing.T) {
			r := run(t, without(open(t, c.name), func(k capture.Kind) bool { return k != c.kind }))
			if len(r.Findings) == 0 || r.Findings[0].Rule != c.name || r.Findings[0].Location.Line == 0 {
				t.Error(describe(r))
			}
		})
	}
}

func TestEmptyContentionProfilesAreNotGoodNews(t *testing.T) {
	r := run(t, without(open(t, "lock-contention"), func(k capture.Kind) bool { return k != capture.Block && k != capture.Mutex }))
	for name, line := range map[string]string{"block": "runtime.SetBlockProfileRate(", "mutex": "runtime.SetMutexProfileFraction("} {
		if !slices.ContainsFunc(r.Sources, func(s capture.Source) bool {
			return s.Name == name && s.Status == capture.Empty && strings.Contains(s.Reason, "probably switched off") && strings.Contains(s.Reason, line)
		}) {
			t.Errorf("%s: %+v", name, r.Sources)
		}
	}
	if len(r.Checked) > 0 {
		t.Errorf("passed %v", r.Checked)
	}
}

func TestGrowthIsHighOnlyLongAfterStartUp(t *testing.T) {
	series := func(e *diagnose.Evidence, amount float64) diagnose.Severity {
		var f diagnose.Finding
		rateGrowth(e, &f, amount, 10, 10e9)
		return f.Severity
	}
	young, old := &diagnose.Evidence{Age: 5e9}, &diagnose.Evidence{Age: longAfterStart}
	if series(young, 1e6) != diagnose.Medium || series(old, 100) != diagnose.Medium || series(old, 1e6) != diagnose.High {
		t.Error(series(young, 1e6), series(old, 100), series(old, 1e6))
	}
}

func TestShortLookAtAYoungHeapRaisesNoAlarm(t *testing.T) {
	const unknown = 0
	for age, want := range map[time.Duration]diagnose.Severity{unknown: diagnose.Low, 2 * time.Second: diagnose.Low, 5 * time.Minute: diagnose.Medium} {
		c := open(t, "heap-growth")
		e, err := diagnose.Gather(t.Context(), c, nil)
		if err != nil {
			t.Fatal(err)
		}
		e.Age, e.Heap.Span = age, 7*time.Second
		if found := checkHeapGrowth(e); len(found) != 1 || found[0].Severity != want {
			t.Errorf("at an age of %s: %+v", age, found)
		}
	}
}

func TestThreeProblemsComeInOrderOfCost(t *testing.T) {
	for _, name := range []string{"several-a", "several-b", "pid/several-a", "pid/several-b"} {
		text, err := os.ReadFile(filepath.Join("testdata", name+".want"))
		if err != nil {
			t.Fatal(err)
		}
		r := run(t, open(t, name))
		for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
			want := strings.Fields(line)
			if i >= len(r.Findings) || r.Findings[i].Rule != want[0] ||
				!slices.Contains(want[1:], fmt.Sprintf("%s:%d", path.Base(r.Findings[i].Location.File), r.Findings[i].Location.Line)) {
				t.Errorf("%s: want %v in place %d:%s", name, want, i+1, describe(r))
			}
		}
	}
}

func TestTinyHeapIsToldFromHeavyAllocation(t *testing.T) {
	for _, route := range []string{"", "pid"} {
		for name, fix := range map[string]string{"gc-pressure-d": "set GOGC=", "gc-pressure": "allocate less here"} {
			if r := run(t, open(t, filepath.Join(route, name))); !r.Reaches(diagnose.Medium) || !strings.HasPrefix(r.Findings[0].Fix, fix) {
				t.Errorf("%s %s: want %q:%s", route, name, fix, describe(r))
			}
		}
	}
}
