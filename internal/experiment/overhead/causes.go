package overhead

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/overhead/workload"
	"github.com/gowhy/gowhy/internal/fileformat"
)

// A Cause is the differential profile behind an observer's largest cost.
type Cause struct {
	Observer string `json:"observer"`
	// Name and Unit are those of the metric.
	Name      string  `json:"name"`
	Unit      string  `json:"unit"`
	Percent   float64 `json:"change_percent"`
	Functions []Added `json:"functions"`
	// Reason says why there are no functions.
	Reason string `json:"reason,omitempty"`

	Label string `json:"-"`
	// Without and With are the two CPU profiles; nil if they were not taken.
	Without, With []byte `json:"-"`
}

// Added is the CPU time that a function gained, in percent of all the CPU time without the observer.
type Added struct {
	Name    string  `json:"name"`
	Percent float64 `json:"added_percent"`
}

// unprofilable says why a CPU profile cannot show an observer's cost.
var unprofilable = map[string]string{
	workload.CPU: "the CPU profiler cannot profile itself",
	Sampler:      "the kernel pays it, in timer interrupts and at each context switch",
}

func (s Study) findCauses(ctx context.Context, r *Report) {
	for i, o := range r.Observers {
		row := costliest(r.Metrics, o.Name)
		if row == nil || ctx.Err() != nil {
			continue
		}
		if s.Plan.Progress != nil {
			s.Plan.Progress(float64(i)/float64(len(r.Observers)), "profiling the cost of "+o.Name)
		}
		c := Cause{Observer: o.Name, Name: row.Name, Unit: row.Unit, Label: row.Label(), Percent: *row.Percent, Functions: []Added{}, Reason: unprofilable[o.Name]}
		if c.Reason == "" {
			if err := s.profile(ctx, &c); err != nil {
				c.Reason = err.Error()
			}
		}
		if ctx.Err() == nil {
			r.Causes = append(r.Causes, c)
		}
	}
}

// costliest returns an observer's worst row among those that a CPU profile can explain: in CPU time if there is one.
func costliest(rows []experiment.Row, observer string) (worst *experiment.Row) {
	for _, matches := range []func(experiment.Metric) bool{
		func(m experiment.Metric) bool {
			return m == experiment.CPU || m == experiment.CPUPerRequest || m.Unit == "cpu-sec/op"
		},
		func(m experiment.Metric) bool { return m.Unit == "sec/op" },
	} {
		for i, row := range rows {
			if row.New.Side == observer && row.Verdict == experiment.Worse && row.Percent != nil && matches(row.Metric) && (worst == nil || *row.Percent > *worst.Percent) {
				worst = &rows[i]
			}
		}
		if worst != nil {
			break
		}
	}
	return worst
}

func (s Study) profile(ctx context.Context, c *Cause) (err error) {
	if c.Without, err = s.Subject.Profile(ctx, None, c.Name); err != nil {
		return err
	}
	if c.With, err = s.Subject.Profile(ctx, c.Observer, c.Name); err != nil {
		return err
	}
	without, err1 := weigh(c.Without, 100)
	with, err2 := weigh(c.With, 100+c.Percent)
	if err = cmp.Or(err1, err2); err == nil {
		c.Functions = difference(without, with)
	}
	if err == nil && len(c.Functions) == 0 {
		err = errors.New("no function stands out in the CPU profile")
	}
	return err
}

// A weighed is a stack, as function names from the leaf, with its CPU time.
type weighed struct {
	functions []string
	weight    float64
}

// fewestSamples is where one sample is a fiftieth of the profile.
const fewestSamples = 50

// weigh scales a profile to a total. Two that ran equally long did different amounts of work,
// so the totals come from the experiment, and only the shares from the profiles.
func weigh(data []byte, total float64) (list []weighed, err error) {
	decoded, err := fileformat.DecodeProfile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the CPU profile cannot be read: %w", err)
	}
	p := stacks.FromPprof(decoded)
	column, samples := p.Column("samples"), 0.0
	for _, s := range p.Samples {
		samples += s.Value(column)
	}
	if samples < fewestSamples {
		return nil, fmt.Errorf("the CPU profile has only %.0f samples", samples)
	}
	for _, s := range p.Samples {
		w := weighed{weight: total * s.Value(column) / samples}
		for _, frame := range s.Stack {
			w.functions = append(w.functions, frame.Function)
		}
		if len(w.functions) > 0 {
			list = append(list, w)
		}
	}
	return list, nil
}

const (
	// A function is the observer's own if it took under a tenth as much without it, and has more than a stray sample or two.
	newcomerRatio, newcomerPercent = 0.1, 1.5
	shownFunctions                 = 4
	// A function is listed from a twentieth of the cost, and from 2% of the program's CPU.
	shownShare, shownPercent = 0.05, 2
)

// difference returns the functions that gained most. A stack counts for the outermost function that
// came with the observer, such as runtime.blockevent, since the leaves below it explain little.
func difference(without, with []weighed) []Added {
	cumulative := func(list []weighed) map[string]float64 {
		sums := map[string]float64{}
		for _, w := range list {
			for _, name := range slices.Compact(slices.Sorted(slices.Values(w.functions))) {
				sums[name] += w.weight
			}
		}
		return sums
	}
	before, after := cumulative(without), cumulative(with)
	owner := func(w weighed) string {
		for _, name := range slices.Backward(w.functions) {
			// These only change stacks, and start the stacks of all that they run.
			if !strings.HasPrefix(name, "runtime.systemstack") && after[name] >= newcomerPercent && before[name] < newcomerRatio*after[name] {
				return name
			}
		}
		return w.functions[0]
	}
	gains, cost := map[string]float64{}, 0.0
	for _, w := range with {
		gains[owner(w)], cost = gains[owner(w)]+w.weight, cost+w.weight
	}
	for _, w := range without {
		gains[owner(w)], cost = gains[owner(w)]-w.weight, cost-w.weight
	}
	added := []Added{}
	for name, percent := range gains {
		if percent >= max(shownShare*cost, shownPercent) {
			added = append(added, Added{name, percent})
		}
	}
	slices.SortFunc(added, func(a, b Added) int { return cmp.Or(cmp.Compare(b.Percent, a.Percent), cmp.Compare(a.Name, b.Name)) })
	return added[:min(len(added), shownFunctions)]
}
