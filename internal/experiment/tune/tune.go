// Package tune finds the smallest value of a variable that is about as good as any.
//
// It tries a few values that are spread over the range, closes in on where the curve
// flattens, and then runs the finalists afresh, since whatever wins a search owes
// some of that to luck.
package tune

import (
	"context"
	"errors"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

const (
	// DefaultTolerance is wider than a comparison's: the last few percent can take twice the workers.
	DefaultTolerance = 0.05
	// DefaultRuns is for each value of the search, which only has to pick the finalists.
	DefaultRuns = 5
	// MaxValues is the most that are tried of a range.
	MaxValues = 12
)

// A Tuning is what to choose, and by what measure.
type Tuning struct {
	Command   process.Command
	Variables []Variable // not all of them fixed
	Goal      string
	Limits    []Limit
	Tolerance float64
	Plan      experiment.Plan
	Measure   func(context.Context, process.Command) (experiment.Run, error)
}

// Run tunes the variables in turn, each with the earlier ones at their recommended values.
// The end of ctx is no error once something was measured. Beside an error there may be a report, for its Results.
func (t Tuning) Run(ctx context.Context) (*Report, error) {
	var open []Variable
	for _, v := range t.Variables {
		if v.Fixed() {
			t.Command = v.Set(t.Command, v.at(0))
		} else {
			open = append(open, v)
		}
	}
	t.Variables = open
	s := &search{Tuning: t, Variable: open[0], results: &experiment.Results{}}
	r, err := s.run(ctx)
	if err != nil || len(open) == 1 || r.Recommended == nil || r.Interrupted {
		return r, err
	}
	t.Command, t.Variables = open[0].Set(t.Command, *r.Recommended), open[1:]
	if r.Next, err = t.Run(ctx); errors.Is(err, context.Canceled) {
		r.Next, r.Interrupted, err = nil, true, nil
	}
	return r, err
}
