package tune

import (
	"cmp"
	"math"
	"slices"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/stats"
)

// A point is the runs of one value that were interleaved with each other.
type point struct {
	position int64
	runs     []experiment.Run
	// correction is the share to add to the goal's median, for how the machine has changed since the survey.
	correction float64
}

func byPosition(a, b *point) int { return cmp.Compare(a.position, b.position) }

func (p *point) values(m experiment.Metric) (values []float64) {
	for _, run := range p.runs {
		for _, v := range run.Values {
			if v.Name == m.Name && v.Unit == m.Unit {
				values = append(values, v.Value)
			}
		}
	}
	return values
}

// median is NaN for a metric that the point's runs lack.
func (p *point) median(m experiment.Metric) float64 {
	if values := p.values(m); len(values) > 0 {
		return stats.Median(values)
	}
	return math.NaN()
}

// spread is half the range of the middle half, as a share of the median.
func (p *point) spread(m experiment.Metric) float64 {
	values := p.values(m)
	if len(values) == 0 || stats.Median(values) == 0 {
		return 0
	}
	return (stats.Quantile(values, 0.75) - stats.Quantile(values, 0.25)) / 2 / math.Abs(stats.Median(values))
}

func (s *search) score(p *point) float64 { return p.median(s.goal) * (1 + p.correction) }

// loss is the share by which p is worse than other.
func (s *search) loss(p, other *point) float64 {
	worse := s.score(p) - s.score(other)
	switch {
	case math.IsNaN(s.score(p)):
		return math.Inf(1)
	case math.IsNaN(worse):
		return math.Inf(-1)
	case worse == 0:
		return 0
	case s.goal.Higher:
		worse = -worse
	}
	return worse / math.Abs(s.score(other))
}

// errorSlack is the share of requests that a value may fail beyond the value that fails
// fewest. A service that sheds its load is quick and cheap, and would otherwise win.
const errorSlack = 0.01

// breaks returns the limits that p does not keep, and by how much in all.
func (s *search) breaks(p *point, among []*point) (limits []string, excess float64) {
	limits = []string{}
	for i, l := range s.Limits {
		if over := l.excess(p.median(s.bounded[i])); over != 0 {
			limits, excess = append(limits, l.text), excess+over
		}
	}
	failed := p.median(experiment.Errors)
	if !slices.Contains(s.bounded, experiment.Errors) && slices.ContainsFunc(among, func(other *point) bool { return failed > other.median(experiment.Errors)+errorSlack }) {
		limits, excess = append(limits, "errors"), excess+failed
	}
	return limits, excess
}

func (s *search) excess(p *point, among []*point) float64 {
	_, excess := s.breaks(p, among)
	if math.IsNaN(excess) {
		return math.Inf(1)
	}
	return excess
}

// A standing is how some points rank. If none keeps the limits, there is no choice, and the best is the nearest to them.
type standing struct{ best, choice *point }

func (s *search) rank(points []*point) standing {
	best := slices.MinFunc(points, func(a, b *point) int {
		return cmp.Or(cmp.Compare(s.excess(a, points), s.excess(b, points)), cmp.Compare(s.loss(a, b), 0))
	})
	r := standing{best: best}
	for _, p := range slices.SortedFunc(slices.Values(points), byPosition) {
		if s.excess(p, points) == 0 && s.loss(p, best) <= s.Tolerance+s.allowance(p, best) {
			r.choice = p
			break
		}
	}
	return r
}

// allowance is one standard error of the difference between two medians, up to half the tolerance.
// The best of several equal values is the luckiest, and without this would push the choice up the plateau.
func (s *search) allowance(a, b *point) float64 {
	// For normal noise, a median's standard error is 1.86 spreads over the root of the count.
	relativeError := func(p *point) float64 { return 1.86 * p.spread(s.goal) / math.Sqrt(float64(max(len(p.runs), 1))) }
	return min(math.Hypot(relativeError(a), relativeError(b)), s.Tolerance/2)
}
