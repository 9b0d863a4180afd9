package experiment

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A fakeMachine makes runs whose noise is known.
type fakeMachine struct {
	*rand.Rand
	noise    float64 // the standard deviation of a run's logarithm
	drift    float64 // by which each run is slower than the one before
	wander   float64 // of a random walk that both sides share
	skew     float64 // the mean of an exponential delay
	outliers float64 // the share of runs that take up to three times as long
	level    float64
}

func (m *fakeMachine) arm(name string, factor float64, metrics ...Metric) Arm {
	return Arm{Side{Name: name}, func(context.Context) (run Run, _ error) {
		m.level += m.drift + m.wander*m.NormFloat64()
		for _, metric := range metrics {
			v := factor * math.Exp(m.level+m.noise*m.NormFloat64()) * (1 + m.skew*m.ExpFloat64())
			if m.Float64() < m.outliers {
				v *= 1.2 + 1.8*m.Float64()
			}
			run.Add(metric, v)
		}
		return run, nil
	}}
}

// simulate returns the share of experiments, at the default run count, whose report passes the check.
func simulate(t *testing.T, m fakeMachine, factor, tolerance float64, metrics []Metric, check func(*Report) bool) float64 {
	const experiments = 400
	passed := 0
	for seed := range uint64(experiments) {
		m.Rand, m.level = rand.New(rand.NewPCG(seed, 1)), 0
		results, err := Plan{Seed: seed}.Run(t.Context(), []Arm{m.arm("A", 1, metrics...), m.arm("B", factor, metrics...)})
		if err != nil {
			t.Fatal(err)
		}
		if check(compare(t, results, Criteria{Tolerance: tolerance})) {
			passed++
		}
	}
	return float64(passed) / experiments
}

func compare(t *testing.T, results *Results, c Criteria) *Report {
	t.Helper()
	r, err := Compare(results, c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var (
	ofCommand = []Metric{Wall, CPU, PeakRSS}
	ofService = []Metric{CPUPerRequest, P50, P95, P99, Errors, PeakRSS}
)

func TestIdenticalSidesRarelyGetAWinner(t *testing.T) {
	for name, m := range map[string]fakeMachine{
		"noise":    {noise: 0.1},
		"drift":    {noise: 0.03, drift: 0.02},
		"skew":     {noise: 0.03, skew: 0.3},
		"outliers": {noise: 0.03, outliers: 0.15},
		"all":      {noise: 0.03, drift: 0.003, wander: 0.02, skew: 0.05, outliers: 0.05},
	} {
		var rate float64
		for _, metrics := range [][]Metric{ofCommand, ofService} {
			rate += simulate(t, m, 1, DefaultTolerance, metrics, func(r *Report) bool {
				return slices.ContainsFunc(r.Metrics, func(row Row) bool { return row.decided() })
			}) / 2
		}
		if t.Logf("%s: %.1f%% false winners", name, 100*rate); rate > 0.05 {
			t.Error("that is more than 5%")
		}
	}
}

func TestTenPercentIsFoundUnderThreePercentNoise(t *testing.T) {
	for name, m := range map[string]fakeMachine{
		"noise": {noise: 0.03},
		"all":   {noise: 0.03, drift: 0.001, skew: 0.01, outliers: 0.05},
	} {
		for factor, want := range map[float64]Verdict{1.1: Worse, 0.9: Better} {
			rate := simulate(t, m, factor, DefaultTolerance, ofCommand, func(r *Report) bool { return r.Find("B", "cpu").Verdict == want })
			if t.Logf("%s: %s found in %.1f%%", name, want, 100*rate); rate < 0.95 {
				t.Error("that is less than 95%")
			}
		}
	}
}

func TestSameIsRarelySaidOfARealChange(t *testing.T) {
	same := func(r *Report) bool { return r.Find("B", "cpu").Verdict == Same }
	if rate := simulate(t, fakeMachine{noise: 0.02}, 1.035, DefaultTolerance, ofCommand, same); rate > 0.01 {
		t.Errorf("a change just beyond the tolerance was the same in %.1f%%", 100*rate)
	}
	if rate := simulate(t, fakeMachine{noise: 0.01}, 1, DefaultTolerance, ofCommand, same); rate < 0.95 {
		t.Errorf("no change, under 1%% noise, was the same in only %.1f%%", 100*rate)
	}
}

func TestTheRunsNeededUsuallySettleIt(t *testing.T) {
	asked, settled := 0, 0
	for seed := range uint64(100) {
		m := fakeMachine{Rand: rand.New(rand.NewPCG(seed, 2)), noise: 0.08}
		verdict := func(runs int) *Row {
			results, _ := Plan{Seed: seed, Runs: runs}.Run(t.Context(), []Arm{m.arm("A", 1, Wall), m.arm("B", 1.05, Wall)})
			return compare(t, results, Criteria{Tolerance: DefaultTolerance}).Find("B", "wall")
		}
		if first := verdict(10); first.Verdict == Inconclusive {
			if asked++; verdict(min(first.RunsNeeded, 300)).Verdict != Inconclusive {
				settled++
			}
		}
	}
	if asked < 30 || settled < asked*7/10 {
		t.Errorf("%d of %d were settled", settled, asked)
	}
}

func TestASlowingMachineMakesNoWinner(t *testing.T) {
	m := fakeMachine{Rand: rand.New(rand.NewPCG(1, 1)), drift: 0.02}
	results, _ := Plan{Seed: 1, Warmup: 1}.Run(t.Context(), []Arm{m.arm("A", 1, Wall), m.arm("B", 1, Wall)})
	firsts := 0
	for i := 0; i < len(results.Runs); i += 2 {
		if firsts += results.Runs[i].Side; results.Runs[i].Side == results.Runs[i+1].Side {
			t.Fatalf("round %d has one side twice", i/2)
		}
	}
	if len(results.Runs) != 2*DefaultRuns || firsts == 0 || firsts == DefaultRuns {
		t.Errorf("B was first in %d rounds, of %d runs", firsts, len(results.Runs))
	}
	if r := compare(t, results, Criteria{}); r.Metrics[0].decided() {
		t.Error(r.Conclusions)
	}
}

func TestDefaultRunsLeaveRoomForManyMetrics(t *testing.T) {
	var metrics []Metric
	for i := range 300 {
		metrics = append(metrics, Metric{Name: strings.Repeat("x", i+1)})
	}
	m := fakeMachine{Rand: rand.New(rand.NewPCG(1, 1)), noise: 0.03}
	results, _ := Plan{}.Run(t.Context(), []Arm{m.arm("A", 1, metrics...), m.arm("B", 1.2, metrics...)})
	if r := compare(t, results, Criteria{}); r.Tests != 300 || slices.ContainsFunc(r.Metrics, func(row Row) bool { return row.Verdict != Worse }) {
		t.Errorf("%d tests on %d runs: %v", r.Tests, r.Runs, r.Conclusions)
	}
}

func TestAControlThatDiffersAsMuchTakesTheVerdictAway(t *testing.T) {
	m := fakeMachine{Rand: rand.New(rand.NewPCG(1, 1)), noise: 0.01}
	results, _ := Plan{}.Run(t.Context(), []Arm{m.arm("A", 1, Wall), m.arm("B", 0.87, Wall), ControlFor(m.arm("A", 0.87, Wall))})
	if r := compare(t, results, Criteria{}); r.Metrics[0].Verdict != Inconclusive || len(r.Warnings) != 1 {
		t.Errorf("%+v", r)
	}
}
