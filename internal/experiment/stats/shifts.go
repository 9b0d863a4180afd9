package stats

import (
	"math"
	"slices"
)

// shifts is the differences b[j]-a[i] of all pairs, which are never listed: two files of
// 10,000 runs would have 100 million.
type shifts struct {
	a, b []float64 // sorted
	logs bool      // they are logarithms, so that a difference is a ratio
}

func newShifts(a, b []float64) shifts {
	s := shifts{a: slices.Sorted(slices.Values(a)), b: slices.Sorted(slices.Values(b))}
	if s.logs = s.a[0] > 0 && s.b[0] > 0; s.logs {
		for _, side := range [][]float64{s.a, s.b} {
			for i, v := range side {
				side[i] = math.Log(v)
			}
		}
	}
	return s
}

func (s shifts) len() int { return len(s.a) * len(s.b) }

// change turns a shift into a share of the base's median.
func (s shifts) change(shift, base float64) float64 {
	if s.logs {
		return math.Expm1(shift)
	}
	return shift / math.Abs(base)
}

// upTo counts the shifts that are at most x, and returns the largest of them and the smallest of the rest.
func (s shifts) upTo(x float64) (count int, below, above float64) {
	below, above = math.Inf(-1), math.Inf(1)
	j := 0
	for _, a := range s.a {
		for j < len(s.b) && s.b[j]-a <= x {
			j++
		}
		if count += j; j > 0 {
			below = max(below, s.b[j-1]-a)
		}
		if j < len(s.b) {
			above = min(above, s.b[j]-a)
		}
	}
	return count, below, above
}

// nth returns the nth smallest shift, from 1, by bisection between shifts.
func (s shifts) nth(n int) float64 {
	low, high := s.b[0]-s.a[len(s.a)-1], s.b[len(s.b)-1]-s.a[0]
	for low < high {
		middle := low/2 + high/2
		if !(middle < high) { // they are neighbours, or have overflowed
			middle = low
		}
		if count, below, above := s.upTo(middle); count >= n {
			high = below
		} else {
			low = above
		}
	}
	return low
}

// balance is the number of pairs in which b is higher, less those in which it is lower.
func (s shifts) balance() int {
	notHigher, _, _ := s.upTo(0)
	lower, _, _ := s.upTo(-math.SmallestNonzeroFloat64)
	return s.len() - notHigher - lower
}

// exactPairs is where the normal approximation to U takes over, as in benchstat: 50 runs a side.
const exactPairs = 50 * 50

// criticalRank returns the k for which the kth smallest and the kth largest shift enclose the
// true one with a confidence of at least 1-alpha; 0 if not even the extremes do.
func criticalRank(m, n int, alpha float64) int {
	if m*n > exactPairs {
		spread := math.Sqrt(float64(m) * float64(n) * float64(m+n+1) / 12)
		return max(int(float64(m*n)/2-zScore(alpha)*spread+0.5), 0)
	}
	// The orders of the runs that give each U are counted by the coefficients of the Gaussian
	// binomial: the product, for i up to m, of (1-q^(n+i)) / (1-q^i).
	m, n = min(m, n), max(m, n)
	orders := make([]float64, m*n/2+1)
	orders[0] = 1
	total := 1.0
	for i := 1; i <= m; i++ {
		for u := len(orders) - 1; u >= n+i; u-- {
			orders[u] -= orders[u-n-i]
		}
		for u := i; u < len(orders); u++ {
			orders[u] += orders[u-i]
		}
		total *= float64(n+i) / float64(i)
	}
	tail := 0.0
	for u, count := range orders {
		if tail += count; 2*tail/total > alpha*(1+1e-9) {
			return u
		}
	}
	return len(orders)
}
