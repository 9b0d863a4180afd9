package experiment

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/gowhy/gowhy/internal/experiment/stats"
)

const (
	// DefaultRuns finds a 10% change under 3% noise even when a few runs of each side are outliers,
	// which 10 runs do not.
	DefaultRuns = 15
	// spareRuns is added to the fewest runs that the correction allows, which would need
	// every run of one side to beat every run of the other.
	spareRuns = 5
)

// An Arm is a side with the means to run it once.
type Arm struct {
	Side
	Measure func(context.Context) (Run, error)
}

const controlName = "control"

// ControlFor returns a second copy of the base.
func ControlFor(base Arm) Arm {
	base.Name, base.Control = controlName, true
	return base
}

// A Plan says how often to run each arm.
type Plan struct {
	// Runs, if 0, is DefaultRuns, or more if there turn out to be so many metrics that they need it.
	Runs   int
	Warmup int
	Seed   uint64
	// Progress, if set, is told before each run what share of them is done.
	Progress func(done float64, label string)
}

// Run goes round the arms, in a new random order each time, so that a machine that drifts
// slows them all alike. The end of ctx is no error, and even with an error the results
// hold the runs that were finished.
func (p Plan) Run(ctx context.Context, arms []Arm) (*Results, error) {
	r := &Results{Interleaved: true, Seed: p.Seed}
	for _, arm := range arms {
		r.Sides = append(r.Sides, arm.Side)
	}
	order := rand.New(rand.NewPCG(p.Seed, 0))
	runs := p.Runs
	if runs == 0 {
		runs = DefaultRuns
	}
	for round := -p.Warmup; round < runs; round++ {
		stage := fmt.Sprintf("run %d of %d", round+1, runs)
		if round < 0 {
			stage = "warm-up"
		}
		for step, side := range order.Perm(len(arms)) {
			if p.Progress != nil {
				p.Progress(float64((p.Warmup+round)*len(arms)+step)/float64((p.Warmup+runs)*len(arms)), arms[side].Name+", "+stage)
			}
			run, err := arms[side].Measure(ctx)
			if r.Interrupted = ctx.Err() != nil; r.Interrupted {
				return r, nil
			}
			if err != nil {
				return r, fmt.Errorf("%s, %s: %w", arms[side].Name, stage, err)
			}
			if run.Side = side; round >= 0 {
				r.Runs = append(r.Runs, run)
			}
		}
		if round == 0 && p.Runs == 0 {
			tests := max(len(r.Runs[0].Values)*(len(arms)-1), 1)
			runs = max(runs, stats.MinRuns(stats.Alpha/float64(tests))+spareRuns)
		}
	}
	return r, nil
}
