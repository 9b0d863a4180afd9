// Package overhead measures what profilers and tracers cost the program that they watch.
//
// A Subject runs with each observer and with none, interleaved, beside a control that is
// also none. An observer that seems to speed it up must do so again in a second round.
package overhead

import (
	"context"
	"fmt"
	"slices"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/overhead/workload"
)

// None names the side without an observer, and Sampler the one with gowhy's own.
const None, Sampler = "none", "sampler"

// An Observer is one way to watch a subject.
type Observer struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// NotMeasured says why it cannot be switched on for this subject; empty if it can.
	NotMeasured string `json:"not_measured,omitempty"`
}

// A Subject is a program that can run under observers.
type Subject interface {
	String() string
	Observers() []Observer
	// Measure runs it once under an observer, or under None.
	Measure(ctx context.Context, observer string) (experiment.Run, error)
	// Profile returns a CPU profile of it under an observer, or under None: of one benchmark, if it has those.
	Profile(ctx context.Context, observer, benchmark string) ([]byte, error)
}

// standardObservers returns those that every kind of subject has, or has a reason to lack.
func standardObservers(lacks func(name string) string) (all []Observer) {
	for _, o := range workload.Observers {
		if slices.Contains([]string{workload.CPU, workload.Block, workload.Mutex, workload.Trace, workload.Fgprof}, o.Name) {
			all = append(all, Observer{o.Name, o.Summary, lacks(o.Name)})
		}
	}
	return append(all, Observer{Sampler, samplerSummary, lacks(Sampler)})
}

const samplerSummary = "gowhy's sampler, perf events at 499 Hz, left on throughout"

// cannotSample says why the sampler cannot be attached to a process; empty if it can.
func cannotSample(pid int) string {
	stop, err := sample(pid)
	if err != nil {
		return "the sampler cannot attach: " + err.Error()
	}
	stop()
	return ""
}

// A Report is a comparison whose sides are observers. Its JSON form is a contract.
type Report struct {
	*experiment.Report
	Subject   string     `json:"subject"`
	Observers []Observer `json:"observers"`
	// SecondRound has the rows that had shown a speed-up, measured again.
	SecondRound []experiment.Row `json:"second_round"`
	Causes      []Cause          `json:"causes"`
}

// A Study is how a subject is measured.
type Study struct {
	Subject Subject
	// Only, if not empty, names the observers to measure.
	Only      []string
	Plan      experiment.Plan
	Tolerance float64
}

// Run makes the study. As with a Plan, there may be results beside an error, and the end of ctx is none.
func (s Study) Run(ctx context.Context) (*Report, *experiment.Results, error) {
	observers, err := s.chosen()
	if err != nil {
		return nil, nil, err
	}
	comparison, results, err := s.round(ctx, observers)
	if err != nil {
		return nil, results, err
	}
	r := &Report{Report: comparison, Subject: s.Subject.String(), Observers: observers, SecondRound: []experiment.Row{}, Causes: []Cause{}}
	if err := s.doubtGains(ctx, r); err != nil {
		return nil, results, err
	}
	s.findCauses(ctx, r)
	r.Interrupted = ctx.Err() != nil
	return r, results, nil
}

func (s Study) chosen() ([]Observer, error) {
	all := s.Subject.Observers()
	var names, reasons []string
	for _, o := range all {
		names = append(names, o.Name)
	}
	for _, name := range s.Only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no observer %q; there are %s", name, experiment.List(names))
		}
	}
	all = slices.DeleteFunc(slices.Clone(all), func(o Observer) bool { return len(s.Only) > 0 && !slices.Contains(s.Only, o.Name) })
	for _, o := range all {
		if o.NotMeasured == "" {
			return all, nil
		}
		reasons = append(reasons, o.Name+" ("+o.NotMeasured+")")
	}
	return nil, fmt.Errorf("no observer can be measured: %s", experiment.List(reasons))
}

func (s Study) round(ctx context.Context, observers []Observer) (*experiment.Report, *experiment.Results, error) {
	arm := func(o Observer) experiment.Arm {
		return experiment.Arm{
			Side:    experiment.Side{Name: o.Name, Command: o.Summary},
			Measure: func(ctx context.Context) (experiment.Run, error) { return s.Subject.Measure(ctx, o.Name) },
		}
	}
	base := arm(Observer{Name: None, Summary: s.Subject.String()})
	arms := []experiment.Arm{base, experiment.ControlFor(base)}
	for _, o := range observers {
		if o.NotMeasured == "" {
			arms = append(arms, arm(o))
		}
	}
	results, err := s.Plan.Run(ctx, arms)
	if err != nil {
		return nil, results, err
	}
	r, err := experiment.Compare(results, experiment.Criteria{Tolerance: s.Tolerance})
	return r, results, err
}

// doubtGains runs again each observer that seems to have sped the subject up, and withdraws what does not recur.
func (s Study) doubtGains(ctx context.Context, r *Report) error {
	gained := func(row experiment.Row) bool { return row.Verdict == experiment.Better }
	suspects := slices.DeleteFunc(slices.Clone(r.Observers), func(o Observer) bool {
		return !slices.ContainsFunc(r.Metrics, func(row experiment.Row) bool { return gained(row) && row.New.Side == o.Name })
	})
	if len(suspects) == 0 {
		return nil
	}
	if progress := s.Plan.Progress; progress != nil {
		s.Plan.Progress = func(done float64, label string) { progress(done, "second round: "+label) }
	}
	s.Plan.Seed++
	second, _, err := s.round(ctx, suspects)
	if ctx.Err() != nil {
		second = &experiment.Report{}
	} else if err != nil {
		return fmt.Errorf("in the second round: %w", err)
	}
	r.Withdraw(func(row experiment.Row) bool {
		if !gained(row) {
			return false
		}
		i := slices.IndexFunc(second.Metrics, func(again experiment.Row) bool { return again.New.Side == row.New.Side && again.Metric == row.Metric })
		if i >= 0 {
			r.SecondRound = append(r.SecondRound, second.Metrics[i])
		}
		return i < 0 || !gained(second.Metrics[i])
	})
	return nil
}
