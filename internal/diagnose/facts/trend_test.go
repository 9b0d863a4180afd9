package facts

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestSteady(t *testing.T) {
	for name, c := range map[string]struct {
		values []float64
		want   bool
	}{
		"a leak":              {[]float64{100, 120, 140, 160, 180, 200}, true},
		"a leak, with jitter": {[]float64{100, 130, 128, 165, 175, 204}, true},
		"getting worse":       {[]float64{0, 5, 15, 35, 70, 130}, true},
		"warming up":          {[]float64{0, 50, 75, 88, 94, 97}, false},
		"filled near the end": {[]float64{0, 25, 50, 75, 100, 100}, false},
		"one burst":           {[]float64{10, 10, 11, 11, 12, 500}, false},
		"a sawtooth":          {[]float64{0, 60, 120, 10, 70, 130}, false},
		"flat":                {[]float64{5000, 5000, 5000, 5000}, false},
	} {
		var series Trend
		for i, v := range c.values {
			series.Add(float64(i), v)
		}
		if series.Steady() != c.want {
			t.Errorf("%s: steady is %v", name, !c.want)
		}
	}
}

// A heap profile sees growth as samples that arrive at random.
func TestSteadyUnderSampling(t *testing.T) {
	const trials, samples, points = 1000, 60, 10
	random := rand.New(rand.NewPCG(1, 2))
	rate := func(arrival func() float64) float64 {
		steady := 0
		for range trials {
			series := Trend{Grain: 1, at: make([]float64, points), value: make([]float64, points)}
			for range samples {
				at := arrival()
				for i := range points {
					if series.at[i] = float64(i) / (points - 1); series.at[i] >= at {
						series.value[i]++
					}
				}
			}
			if series.Steady() {
				steady++
			}
		}
		return float64(steady) / trials
	}
	leak := rate(random.Float64)
	warmUp := rate(func() float64 { return -math.Log(1-random.Float64()*(1-math.Exp(-3))) / 3 })
	if leak < 0.96 || warmUp > 0.02 {
		t.Errorf("steady in %.1f%% of leaks and %.1f%% of warm-ups", 100*leak, 100*warmUp)
	}
}
