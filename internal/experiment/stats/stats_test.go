package stats

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestShiftsAgreeWithListingThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	sample := func() (values []float64) {
		for range 1 + random.IntN(12) {
			values = append(values, float64(random.IntN(9)-1)) // with ties, zeros and negatives
		}
		return values
	}
	for range 300 {
		s := newShifts(sample(), sample())
		var all []float64
		for _, a := range s.a {
			for _, b := range s.b {
				all = append(all, b-a)
			}
		}
		slices.Sort(all)
		for i, want := range all {
			if got := s.nth(i + 1); got != want {
				t.Fatalf("shift %d of %+v is %v, want %v", i+1, s, got, want)
			}
		}
	}
}

// The critical values of U, two-sided, as printed in statistical tables. The rank is one more.
func TestCriticalRanks(t *testing.T) {
	for _, c := range []struct {
		m, n  int
		alpha float64
		u     int
	}{{3, 3, 0.05, -1}, {4, 4, 0.05, 0}, {5, 8, 0.05, 6}, {10, 10, 0.05, 23}, {15, 15, 0.05, 64}, {20, 20, 0.05, 127}, {10, 10, 0.01, 16}} {
		if got := criticalRank(c.m, c.n, c.alpha); got != c.u+1 {
			t.Errorf("%+v: rank %d", c, got)
		}
	}
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	for _, runs := range []int{6, 60} {
		const trials = 500
		missed := 0
		for range trials {
			var a, b []float64
			for range runs {
				a, b = append(a, 1+random.ExpFloat64()), append(b, 1.2*(1+random.ExpFloat64()))
			}
			if d := Compare(a, b, 0.05, 0); d.Low > 0.2 || d.High < 0.2 {
				missed++
			}
		}
		if missed > trials*7/100 || missed < trials/100 {
			t.Errorf("with %d runs, %d of %d intervals at 95%% missed", runs, missed, trials)
		}
	}
}

func TestNothingFallsByMoreThanAllOfIt(t *testing.T) {
	if d := Compare([]float64{0, 9, 10, 10, 30, 40, 50}, []float64{0, 0, 1, 2, 3, 4, 20}, 0.01, 0.03); d.Low != -1 {
		t.Errorf("%+v", d)
	}
}
