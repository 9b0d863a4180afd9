// Package stats judges the difference between two samples.
//
// It assumes no distribution. The test is benchstat's, Mann-Whitney's U, and the interval is
// the one that belongs to it: Hodges and Lehmann's, from the ratios of all pairs of runs.
// The caller says how much risk each test may take, and so corrects for making several.
package stats

import (
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
)

// Alpha is the risk of a false winner that a whole experiment may take. Reports promise 5%;
// the rest is kept for real runs, which are never quite independent.
const Alpha = 0.04

// An Outcome says how a second sample stands to a first.
type Outcome int

// The outcomes.
const (
	Unclear    Outcome = iota
	Equivalent         // the interval lies within the tolerance
	Lower
	Higher
)

// A Difference is a second sample against a first. Changes are shares of the first: 0.1 is 10% more.
type Difference struct {
	Outcome Outcome
	// Change is that of the medians. It is infinite from a median of zero.
	Change float64
	// Low and High are infinite where the runs set no bound.
	Low, High float64
	// P is the uncorrected p-value.
	P float64
	// RunsNeeded estimates, for an Unclear outcome, the runs of each side that would settle it.
	RunsNeeded int
	// Powerless says that there were too few runs for any difference to be significant.
	Powerless bool
}

// Median returns the median of values, of which there must be one at least.
func Median(values []float64) float64 { return Quantile(values, 0.5) }

// Quantile interpolates between the two nearest values.
func Quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	if part == 0 {
		return sorted[int(whole)]
	}
	return sorted[int(whole)]*(1-part) + sorted[int(whole)+1]*part
}

// Constant reports whether the samples hold one value only. No test can find a difference
// in them, so theirs need not count among the tests that share Alpha (Tarone's rule).
func Constant(a, b []float64) bool {
	return min(slices.Min(a), slices.Min(b)) == max(slices.Max(a), slices.Max(b))
}

func change(from, to float64) float64 {
	if from == to {
		return 0
	}
	return (to - from) / math.Abs(from)
}

// Exact compares values that have no noise, such as the size of a binary.
func Exact(a, b []float64, tolerance float64) Difference {
	c := change(Median(a), Median(b))
	d := Difference{Outcome: Equivalent, Change: c, Low: c, High: c, P: math.NaN()}
	if c > tolerance {
		d.Outcome = Higher
	} else if c < -tolerance {
		d.Outcome = Lower
	}
	return d
}

// Compare judges b against a. It calls them different with a risk of at most alpha, and
// its interval holds with a confidence of 1-alpha.
func Compare(a, b []float64, alpha, tolerance float64) Difference {
	sample := func(values []float64) *benchmath.Sample {
		return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
	}
	base := Median(a)
	d := Difference{Change: change(base, Median(b)), Low: math.Inf(-1), High: math.Inf(1)}
	d.P = min(benchmath.AssumeNothing.Compare(sample(a), sample(b)).P, 1)
	// One run of each says nothing about noise, but a count of zero has none.
	if Constant(a, b) && (min(len(a), len(b)) > 1 || base == 0) {
		d.Outcome, d.Low, d.High = Equivalent, 0, 0
		return d
	}
	shifts := newShifts(a, b)
	rank := criticalRank(len(a), len(b), alpha)
	if d.Powerless = rank == 0; !d.Powerless && base != 0 {
		// The medians' change is another estimate than the interval's middle, and could lie outside it.
		d.Low = min(shifts.change(shifts.nth(rank), base), d.Change)
		d.High = max(shifts.change(shifts.nth(shifts.len()+1-rank), base), d.Change)
		// Zeros make the shifts differences and not ratios, and one of those can exceed the median.
		if base > 0 && slices.Min(b) >= 0 {
			d.Low = max(d.Low, -1)
		}
	}
	significant, balance := d.P <= alpha && !d.Powerless, shifts.balance()
	switch {
	case -tolerance <= d.Low && d.High <= tolerance:
		d.Outcome = Equivalent
	case significant && balance > 0 && d.Change >= 0:
		d.Outcome = Higher
	case significant && balance < 0 && d.Change <= 0:
		d.Outcome = Lower
	default:
		d.RunsNeeded = runsNeeded(shifts, base, alpha, tolerance)
	}
	return d
}

const (
	// zPower gives the estimate of the runs needed an 80% chance to be enough.
	zPower = 0.84
	// maxRunsNeeded stands for "more than anybody will wait for".
	maxRunsNeeded = 100_000
)

// runsNeeded supposes that the shift and the noise stay as they were seen, and finds when
// the interval will have shrunk clear of zero or into the tolerance, whichever is first.
func runsNeeded(s shifts, base, alpha, tolerance float64) int {
	n := min(len(s.a), len(s.b))
	least := max(MinRuns(alpha), n+1)
	// The standard error comes from an interval that even three runs give.
	const rough = 0.2
	rank := criticalRank(len(s.a), len(s.b), rough)
	if rank == 0 {
		return least
	}
	standardError := (s.nth(s.len()+1-rank) - s.nth(rank)) / (2 * zScore(rough))
	shift, margin := math.Abs(s.nth((s.len()+1)/2)), tolerance*math.Abs(base)
	if s.logs {
		margin = math.Log1p(tolerance)
	}
	room := max(shift, margin-shift)
	if room == 0 || standardError == 0 {
		return max(least, 2*n) // mostly ties, which the estimate has no hold on
	}
	need := min(float64(n)*math.Pow(standardError*(zScore(alpha)+zPower)/room, 2), maxRunsNeeded)
	// It is a rough figure, and should look like one.
	step := max(1, math.Pow(10, math.Floor(math.Log10(max(need, 1)))-1))
	return max(least, n+n/2, int(math.Ceil(need/step)*step))
}

// zScore is the normal deviate that leaves alpha in the two tails.
func zScore(alpha float64) float64 { return math.Sqrt2 * math.Erfcinv(alpha) }

// MinRuns returns the fewest runs of each side with which a test at alpha can find anything.
func MinRuns(alpha float64) int {
	n := 2
	for criticalRank(n, n, alpha) == 0 {
		n++
	}
	return n
}
