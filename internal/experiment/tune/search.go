package tune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gowhy/gowhy/internal/experiment"
)

const (
	// Half of the values survey the range, and the rest close in, two at a time.
	surveyValues, stepValues = MaxValues / 2, 2
	// fewestFreshRuns lets a service's six metrics get verdicts.
	fewestFreshRuns = 6
	// A value that is twice as bad as the best after two runs gets no more. Such values are the slow ones.
	screeningRuns, hopeless = 2, 1.0
)

// A search is the tuning of one variable.
type search struct {
	Tuning
	Variable
	runs    int
	goal    experiment.Metric
	bounded []experiment.Metric // by each of the Limits

	points  []*point // in the order of their positions
	results *experiment.Results

	made, expected int // runs, for the progress bar
}

// asIs is the position of leaving a variable of the environment alone.
const asIs = -1

func (s *search) value(position int64) Value {
	if position == asIs {
		return ""
	}
	return s.at(position)
}

func (s *search) label(position int64) string { return cmp.Or(string(s.value(position)), "as-is") }

func (s *search) measure(ctx context.Context, position int64) (experiment.Run, error) {
	c := s.Set(s.Command, s.value(position))
	for _, later := range s.Variables[1:] {
		c = later.Set(c, "")
	}
	if s.made++; s.Plan.Progress != nil {
		s.Plan.Progress(min(float64(s.made-1)/float64(s.expected), 0.99), s.Name+"="+s.label(position))
	}
	run, err := s.Measure(ctx, c)
	if err != nil {
		return run, err
	}
	if s.Name == "GOMAXPROCS" {
		dropProcs(&run, s.value(position))
	}
	if s.goal.Name == "" {
		err = s.learnMetrics(run)
	}
	return run, err
}

// learnMetrics finds, in the first run, what the goal and the limits name.
func (s *search) learnMetrics(run experiment.Run) (err error) {
	if s.goal, err = findMetric(run, s.Goal); err != nil {
		return fmt.Errorf("--goal: %w", err)
	}
	for _, l := range s.Limits {
		m, err := findMetric(run, l.metric)
		if err != nil {
			return fmt.Errorf("--keep: %w", err)
		}
		if err := l.checkUnit(m); err != nil {
			return err
		}
		s.bounded = append(s.bounded, m)
	}
	return nil
}

// interleave adds runs to each of the points. It returns ctx's error too.
func (s *search) interleave(ctx context.Context, points []*point, runs int) error {
	if runs == 0 {
		return nil
	}
	var arms []experiment.Arm
	for _, p := range points {
		arms = append(arms, experiment.Arm{
			Side:    experiment.Side{Name: s.Name + "=" + s.label(p.position)},
			Measure: func(ctx context.Context) (experiment.Run, error) { return s.measure(ctx, p.position) },
		})
	}
	results, err := experiment.Plan{Runs: runs, Seed: s.Plan.Seed + uint64(s.made)}.Run(ctx, arms)
	for _, run := range results.Runs {
		p, side := points[run.Side], arms[run.Side].Side
		if !slices.Contains(s.results.Sides, side) {
			s.results.Sides = append(s.results.Sides, side)
		}
		run.Side = slices.Index(s.results.Sides, side)
		p.runs, s.results.Runs = append(p.runs, run), append(s.results.Runs, run)
	}
	return cmp.Or(err, ctx.Err())
}

func (s *search) run(ctx context.Context) (*Report, error) {
	s.runs = cmp.Or(s.Plan.Runs, DefaultRuns)
	first, freshRuns := s.survey(), max(2*s.runs, fewestFreshRuns)
	if s.expected = s.Plan.Warmup + s.runs*len(first) + 3*freshRuns; int64(len(first)) < s.count {
		s.expected += s.runs * (MaxValues - len(first)) * (stepValues + 1) / stepValues
	}
	var err error
	for i := 0; i < s.Plan.Warmup && err == nil; i++ {
		if _, err = s.measure(ctx, first[len(first)/2]); err != nil {
			err = cmp.Or(ctx.Err(), fmt.Errorf("%s=%s, warm-up: %w", s.Name, s.label(first[len(first)/2]), err))
		}
	}
	for next := first; len(next) > 0 && err == nil; {
		if err = s.try(ctx, next); err == nil {
			next = s.closeIn()
		}
	}
	var fresh []*point
	if err == nil {
		fresh = s.finalists()
		err = s.interleave(ctx, fresh, freshRuns)
	}
	if s.results.Interrupted = ctx.Err() != nil; err != nil && (!s.results.Interrupted || len(s.points) == 0) {
		return &Report{Results: s.results}, err
	}
	if s.results.Interrupted {
		fresh = nil
	}
	return s.report(fresh), nil
}

// survey returns the first positions to try.
func (s *search) survey() (positions []int64) {
	if s.list != nil || s.count <= surveyValues {
		for position := range s.count {
			positions = append(positions, position)
		}
		return positions
	}
	positions = []int64{0}
	for i := 1; i < surveyValues-1; i++ {
		positions = append(positions, s.between(0, s.count-1, float64(i)/(surveyValues-1)))
	}
	return slices.Compact(append(positions, s.count-1))
}

// doubtful is how far from the best the value below the choice may be, and still have been merely unlucky.
const doubtful = 0.3

// try measures new positions. The best so far runs beside them, and shows how the machine has changed
// since. So does the value below the choice, since one spell of bad luck there would mislead every later step.
func (s *search) try(ctx context.Context, positions []int64) error {
	var again []*point
	if len(s.points) > 0 {
		standing := s.rank(s.points)
		again = []*point{standing.best}
		if at := slices.Index(s.points, standing.choice); at > 0 && s.points[at-1] != standing.best && s.loss(s.points[at-1], standing.best) < doubtful {
			again = append(again, s.points[at-1])
		}
	}
	var batch []*point
	for _, p := range again {
		batch = append(batch, &point{position: p.position})
	}
	for _, position := range positions {
		batch = append(batch, &point{position: position})
	}
	screening := min(s.runs, screeningRuns)
	err := s.interleave(ctx, batch, screening)
	if err == nil {
		best := s.rank(batch).best
		err = s.interleave(ctx, slices.DeleteFunc(slices.Clone(batch), func(p *point) bool {
			return slices.Contains(positions, p.position) && s.loss(p, best) > hopeless
		}), s.runs-screening)
	}
	correction := 0.0
	if again != nil && len(batch[0].runs) > 0 && s.score(batch[0]) != 0 {
		correction = s.score(again[0])/s.score(batch[0]) - 1
	}
	for i, p := range batch {
		switch p.correction = correction; {
		case len(p.runs) == 0:
		case i >= len(again):
			s.points = append(s.points, p)
		case i > 0 && again[i].median(s.goal) != 0:
			again[i].correction = (s.score(again[i])+s.score(p))/2/again[i].median(s.goal) - 1
		}
	}
	slices.SortFunc(s.points, byPosition)
	return err
}

const (
	// closeEnough is the ratio between two neighbours at which a value between them would change no advice.
	closeEnough = 1.15
	// wideGap is one beside the best value that could hide a better one.
	wideGap = 1.5
)

// closeIn returns the next positions to try: below the choice, for a smaller value that
// is as good, and beside the best, for a valley that the survey has stepped over.
func (s *search) closeIn() (next []int64) {
	if s.list != nil {
		return nil
	}
	standing := s.rank(s.points)
	probe := func(a, b int, least float64) {
		if a < 0 || b >= len(s.points) {
			return
		}
		from, to := s.points[a].position, s.points[b].position
		if position := s.between(from, to, 0.5); to-from > 1 && s.ratio(from, to) > least && !slices.Contains(next, position) {
			next = append(next, position)
		}
	}
	choice, best := slices.Index(s.points, cmp.Or(standing.choice, standing.best)), slices.Index(s.points, standing.best)
	probe(choice-1, choice, closeEnough)
	if best > 0 && best+1 < len(s.points) && s.loss(s.points[best-1], s.points[best+1]) < 0 {
		probe(best-1, best, wideGap)
	}
	probe(best, best+1, wideGap)
	probe(best-1, best, wideGap)
	// Where a limit ends the gain, the best value is just short of it.
	if best+1 < len(s.points) && s.excess(s.points[best+1], s.points) > 0 {
		probe(best, best+1, closeEnough)
	}
	return next[:min(len(next), stepValues, MaxValues-len(s.points))]
}

// finalists returns points without runs: the choice, the best, the choice's neighbours if
// they came close, and what the choice would replace.
func (s *search) finalists() (fresh []*point) {
	standing := s.rank(s.points)
	if standing.choice == nil {
		return nil
	}
	positions := []int64{standing.choice.position, standing.best.position}
	at := slices.Index(s.points, standing.choice)
	if standing.choice != standing.best {
		positions = append(positions, s.points[at+1].position)
	}
	if at > 0 && s.loss(s.points[at-1], standing.best) <= 2*s.Tolerance {
		positions = append(positions, s.points[at-1].position)
	}
	if slices.Sort(positions); len(slices.Compact(slices.Clone(positions))) == 1 {
		others := slices.Delete(slices.Clone(s.points), at, at+1)
		positions = append(positions, s.rank(others).best.position)
	}
	if s.Env && !s.Command.Mentions(s.Placeholder()) {
		positions = append(positions, asIs)
	}
	slices.Sort(positions)
	for _, position := range slices.Compact(positions) {
		fresh = append(fresh, &point{position: position})
	}
	return fresh
}
