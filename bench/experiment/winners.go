package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// baseRounds takes about ten milliseconds.
const baseRounds = 5_000_000

func winners(ctx context.Context, subject string) error {
	n := cmp.Or(*repeats, 100)
	arm := func(name string, percent int) experiment.Arm {
		return experiment.Method{}.Arm(name, process.Command{Args: []string{subject, "compute", "-rounds", strconv.Itoa(baseRounds / 100 * (100 + percent))}})
	}
	// With no tolerance, nothing hides behind "same".
	share := func(n int, run func(seed uint64) (*experiment.Results, error), found func(experiment.Row) bool) (string, error) {
		hits := 0
		for seed := range uint64(n) {
			results, err := run(seed)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return "", err
			}
			r, err := experiment.Compare(results, experiment.Criteria{})
			if err != nil {
				return "", err
			}
			if slices.ContainsFunc(r.Metrics, found) {
				hits++
			}
		}
		return fmt.Sprintf("%d of %d", hits, n), nil
	}
	interleaved := func(percent int) func(uint64) (*experiment.Results, error) {
		return func(seed uint64) (*experiment.Results, error) {
			return experiment.Plan{Warmup: 1, Seed: seed}.Run(ctx, []experiment.Arm{arm("A", 0), arm("B", percent)})
		}
	}
	inTurn := func(uint64) (*experiment.Results, error) {
		a, err1 := experiment.Plan{Warmup: 1}.Run(ctx, []experiment.Arm{arm("A", 0)})
		b, err2 := experiment.Plan{Warmup: 1}.Run(ctx, []experiment.Arm{arm("B", 0)})
		a.Append(b)
		return a, cmp.Or(err1, err2)
	}

	ours, err := share(n, interleaved(0), func(row experiment.Row) bool {
		return row.Verdict == experiment.Better || row.Verdict == experiment.Worse
	})
	if err != nil {
		return err
	}
	fmt.Println("false winners, as compare runs and judges:", ours)
	theirs, err := share(max(n/2, 1), inTurn, func(row experiment.Row) bool { return *row.P < 0.05 })
	if err != nil {
		return err
	}
	fmt.Println("false winners, one side after the other with benchstat's p < 0.05:", theirs)
	for _, percent := range []int{2, 5, 10, 20} {
		found, err := share(max(n/5, 1), interleaved(percent), func(row experiment.Row) bool { return row.Metric == experiment.CPU && row.Verdict == experiment.Worse })
		if err != nil {
			return err
		}
		fmt.Printf("%d%% more arithmetic found in cpu: %s\n", percent, found)
	}
	return nil
}
