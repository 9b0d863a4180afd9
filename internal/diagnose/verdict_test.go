package diagnose

import (
	"fmt"
	"testing"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

func TestVerdict(t *testing.T) {
	decoding := func(seconds float64) sample { return sample{"encoding/json.Unmarshal main.load", seconds} }
	wasting := func(seconds float64) sample { return sample{"main.waste", seconds} }
	var flat []sample
	for i := range 10 {
		flat = append(flat, sample{fmt.Sprintf("main.f%d", i), 1})
	}
	flat[0].seconds = 1.2
	flat[1].seconds = 0.8

	waste := claims("waste", "Work is wasted", "main.waste")
	queue := finds("queue", findings.Finding{Title: "Goroutines queue", Severity: findings.Medium, Cost: findings.Stall(3, 1, "3 goroutines stalled")})
	crowded := finds("crowded", findings.Finding{
		Title: "Others take the CPUs", Severity: findings.Medium, Machine: true, Cost: findings.Stall(3, 1, "its work takes 4 times as long"),
	})
	for name, c := range map[string]struct {
		clockSeconds float64
		samples      []sample
		rules        []findings.Rule
		want         string
	}{
		"a library's work": {
			10, []sample{decoding(7), working(3)}, nil,
			"70% of the 1.00 cores goes to decoding JSON, at main.go:7 (main.load).",
		},
		"a function": {
			10, []sample{working(10)}, nil,
			"100% of the 1.00 cores goes to main.work, at main.go:7.",
		},
		"a flat profile": {
			10, flat, nil,
			"No one path stands out; 12% of the 1.00 cores goes to main.f0, at main.go:7.",
		},
		"a poor profile": {
			10, []sample{working(2)}, nil,
			"The profile misses 80% of the CPU; 20% of the 1.00 cores goes to main.work, at main.go:7.",
		},
		"an empty profile": {
			10, nil, nil,
			"The process uses 1.00 cores, and the profile shows nothing that stands out.",
		},
		"an idle process": {
			0.1, []sample{working(0.1)}, nil,
			"The process is nearly idle, at 0.01 cores.",
		},
		"a fault": {
			10, []sample{wasting(4), decoding(6)}, []findings.Rule{waste},
			"Work is wasted, at main.go:7 (main.waste): 0.40 cores, 40% of the CPU.",
		},
		"a fault beside a far larger path": {
			10, []sample{wasting(1.5), decoding(8.5)}, []findings.Rule{waste},
			"85% of the 1.00 cores goes to decoding JSON, at main.go:7 (main.load); beside that, work is wasted, at main.go:7 (main.waste): 0.15 cores, 15% of the CPU.",
		},
		"a title that begins with a name": {
			10, []sample{wasting(1.5), working(8.5)}, []findings.Rule{claims("waste", "ReadMemStats is called", "main.waste")},
			"85% of the 1.00 cores goes to main.work, at main.go:7; beside that, ReadMemStats is called, at main.go:7 (main.waste): 0.15 cores, 15% of the CPU.",
		},
		"advice": {
			10, []sample{wasting(0.5), working(9.5)}, []findings.Rule{waste},
			"95% of the 1.00 cores goes to main.work, at main.go:7.",
		},
		"a cost that is not CPU": {
			10, []sample{working(10)}, []findings.Rule{queue},
			"Goroutines queue: 3 goroutines stalled.",
		},
		"a crowded machine": {
			10, []sample{working(10)}, []findings.Rule{crowded},
			"100% of the 1.00 cores goes to main.work, at main.go:7; other processes crowd the machine, so its work takes 4 times as long.",
		},
		"a fault on a crowded machine": {
			10, []sample{wasting(10)}, []findings.Rule{crowded, waste},
			"Work is wasted, at main.go:7 (main.waste): 1.00 cores, 100% of the CPU; other processes crowd the machine, so its work takes 4 times as long.",
		},
	} {
		if got := diagnoseBy(t, cpuCapture(t, c.clockSeconds, c.samples...), c.rules...).Verdict; got != c.want {
			t.Errorf("%s, with the samples %v:\n got %s\nwant %s", name, c.samples, got, c.want)
		}
	}
}

func TestVerdictWithoutAProfile(t *testing.T) {
	for want, kept := range map[string][2]capture.Kind{
		"Where the CPU goes is unknown, since there is no CPU profile.":                       {capture.Goroutine},
		"The process uses 0.63 cores, but on what is unknown, since there is no CPU profile.": {capture.Goroutine, capture.Counters},
	} {
		c := without(open(t, "slice-growth"), func(k capture.Kind) bool { return k != kept[0] && k != kept[1] })
		if got := diagnose(t, c).Verdict; got != want {
			t.Errorf("with only %q:\n got %s\nwant %s", kept, got, want)
		}
	}
}

func TestIgnoredFindingLeavesTheVerdictAndTheAccount(t *testing.T) {
	r := diagnoseBy(t, cpuCapture(t, 10, working(10)), claims("waste", "Work is wasted", "main.work"))
	if got := r.Costs.CPU.Entries[0].Rule; got != "waste" {
		t.Errorf("the entry of main.work has the rule %q; want waste", got)
	}
	r.Ignore("waste")
	if got := r.Costs.CPU.Entries[0].Rule; got != "" {
		t.Errorf("with waste ignored, the entry has the rule %q; want none", got)
	}
	if want := "100% of the 1.00 cores goes to main.work, at main.go:7."; r.Verdict != want {
		t.Errorf("with waste ignored, the verdict is %q; want %q", r.Verdict, want)
	}
}
