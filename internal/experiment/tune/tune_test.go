package tune

import (
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// simulated tunes n, a parameter of a program whose runs measure makes up.
func simulated(t *testing.T, values string, measure func(n float64, run *experiment.Run), limits ...string) Tuning {
	t.Helper()
	v, err := ParseParameter("n=" + values)
	if err != nil {
		t.Fatal(err)
	}
	tuning := Tuning{Command: process.Command{Args: []string{"{n}"}}, Variables: []Variable{v}, Goal: "wall", Tolerance: DefaultTolerance}
	tuning.Measure = func(_ context.Context, c process.Command) (run experiment.Run, err error) {
		n, err := strconv.ParseFloat(c.Args[0], 64)
		measure(n, &run)
		return run, err
	}
	for _, text := range limits {
		l, err := ParseLimit(text)
		if err != nil {
			t.Fatal(err)
		}
		tuning.Limits = append(tuning.Limits, l)
	}
	return tuning
}

func recommended(t *testing.T, tuning Tuning) (float64, *Report) {
	t.Helper()
	r, err := tuning.Run(t.Context())
	if err == nil {
		_, err = json.Marshal(r)
	}
	if err != nil {
		t.Fatal(err)
	}
	if r.Recommended == nil {
		return -1, r
	}
	return magnitude(string(*r.Recommended)), r
}

func TestTheSearchLandsNearTheKnee(t *testing.T) {
	curves := map[string]func(n float64) float64{
		"sharp knee at 40":  func(n float64) float64 { return max(40/n, 1) },
		"sharp knee at 300": func(n float64) float64 { return max(300/n, 1) },
		"knee, then worse":  func(n float64) float64 { return math.Hypot(25/n, 1) + n/2000 },
		"valley at 130":     func(n float64) float64 { return 130/n + n/130 },
		"one is best":       func(n float64) float64 { return 1 + math.Log(n)/5 },
		"more is better":    func(n float64) float64 { return 1 / n },
		"flat":              func(float64) float64 { return 1 },
	}
	for name, wall := range curves {
		best, knee := math.Inf(1), 1.0
		for n := 1.0; n <= 1000; n++ {
			best = min(best, wall(n))
		}
		for wall(knee) > 1.1*best {
			knee++
		}
		const trials = 100
		landed := 0
		for seed := range uint64(trials) {
			random, drift := rand.New(rand.NewPCG(seed, 3)), 1.0
			tuning := simulated(t, "1..1000", func(n float64, run *experiment.Run) {
				drift *= 1.002
				run.Add(experiment.Wall, wall(n)*drift*math.Exp(0.02*random.NormFloat64()))
			})
			tuning.Plan.Seed = seed
			n, r := recommended(t, tuning)
			if len(r.Points) > MaxValues {
				t.Fatalf("%s: %d values were tried", name, len(r.Points))
			}
			if wall(n) <= 1.1*best && n <= 2*knee {
				landed++
			}
		}
		if t.Logf("%s: %d of %d", name, landed, trials); landed < trials*95/100 {
			t.Error("too few landed within 10% of the best and twice the knee")
		}
	}
}

func TestLimitsRuleValuesOut(t *testing.T) {
	program := func(n float64, run *experiment.Run) {
		run.Add(experiment.Wall, 1000/n)
		run.Add(experiment.PeakRSS, n*1e6)
	}
	if n, r := recommended(t, simulated(t, "1..1000", program, "peak_rss<100MB")); n < 80 || n >= 100 || !r.Confirmed {
		t.Errorf("%v: %s", n, r.Conclusion)
	}
	if n, r := recommended(t, simulated(t, "1..1000", program, "peak_rss<100MB", "wall<1s")); n != -1 || !strings.Contains(r.Conclusion, "No value") {
		t.Errorf("%v: %s", n, r.Conclusion)
	}
	for limit, want := range map[string]string{"wall<20": "such as 20ms", "p99<1s": "the command gives wall and peak_rss"} {
		if _, err := simulated(t, "1,2", program, limit).Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", limit, err)
		}
	}
}

func TestAServiceThatShedsItsLoadDoesNotWin(t *testing.T) {
	tuning := simulated(t, "1,2,4", func(n float64, run *experiment.Run) {
		run.Add(experiment.Throughput, 100/n)
		run.Add(experiment.Errors, max(2-n, 0)/2)
	})
	tuning.Goal = "throughput"
	if n, r := recommended(t, tuning); n != 2 || len(r.Points[0].Breaks) != 1 {
		t.Errorf("%v: %+v", n, r.Points)
	}
}

func TestFreshRunsOverturnALuckyValue(t *testing.T) {
	runs := 0
	n, r := recommended(t, simulated(t, "1,2", func(n float64, run *experiment.Run) {
		if runs++; n == 1 && runs > 2*DefaultRuns {
			n = 3
		}
		run.Add(experiment.Wall, n)
	}))
	if n != 2 || r.Confirmed {
		t.Error(r.Conclusion)
	}
}

func TestNoiseConfirmsOnlyAClearWinner(t *testing.T) {
	for gap, want := range map[float64]int{1: 0, 4: 50} {
		confirmed := 0
		for seed := range uint64(50) {
			random := rand.New(rand.NewPCG(seed, 4))
			_, r := recommended(t, simulated(t, "1,2", func(n float64, run *experiment.Run) {
				run.Add(experiment.Wall, math.Pow(gap, -n)*math.Exp(0.25*random.NormFloat64()))
			}))
			if r.Confirmed {
				confirmed++
			}
		}
		if confirmed < want-2 || confirmed > want+2 {
			t.Errorf("with one value %v times as fast, %d of 50 were confirmed", gap, confirmed)
		}
	}
}

func TestAnInterruptedSearchSaysWhatItHas(t *testing.T) {
	for last := 2; last < 60; last += 3 {
		ctx, cancel := context.WithCancel(t.Context())
		runs := 0
		r, err := simulated(t, "1..1000", func(n float64, run *experiment.Run) {
			if runs++; runs == last {
				cancel()
			}
			run.Add(experiment.Wall, max(40/n, 1))
		}).Run(ctx)
		if cancel(); err != nil || !r.Interrupted || r.Confirmed || len(r.Points) == 0 {
			t.Fatalf("after %d runs: %v, %+v", last, err, r)
		}
	}
}

func TestValuesStandInOrder(t *testing.T) {
	for text, want := range map[string][]Value{
		"400,off,50,400": {"50", "400", "off"}, "1GiB,512MiB": {"512MiB", "1GiB"}, "zstd,gzip": {"zstd", "gzip"},
		"0..2": {"0", "1", "2"}, "1023MiB..1GiB": {"1023MiB", "1024MiB"},
		"5..1": nil, "1..x": nil, "1,,2": nil, "1..4,8": nil, "1ms..2GB": nil, "0.5..2": nil, "": nil,
	} {
		v, err := ParseEnv("X=" + text)
		var got []Value
		for position := int64(0); err == nil && position < v.count; position++ {
			got = append(got, v.at(position))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
}
