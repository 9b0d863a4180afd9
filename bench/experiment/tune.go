package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/process"
	"github.com/gowhy/gowhy/internal/experiment/stats"
	"github.com/gowhy/gowhy/internal/experiment/tune"
)

const (
	mostWorkers = 1000
	// near is both how close to the best the advice must be, and what makes the sweep's knee.
	near = 1.1
)

func tuning(ctx context.Context, subject string) error {
	command := process.Command{Args: []string{subject, "pool", "-jobs", strconv.Itoa(*jobs), "-workers", "{workers}"}}
	wall, err := sweep(ctx, command)
	if err != nil {
		return err
	}
	best := slices.Min(wall[1:])
	knee := 1 + slices.IndexFunc(wall[1:], func(w float64) bool { return w <= near*best })
	fmt.Printf("sweep of 1..%d: best %.1f ms at %d workers, knee at %d, %.1f ms at %d\n", mostWorkers, 1e3*best, slices.Index(wall, best), knee, 1e3*wall[mostWorkers], mostWorkers)
	workers, err := tune.ParseParameter(fmt.Sprint("workers=1..", mostWorkers))
	if err != nil {
		return err
	}
	for seed := range uint64(cmp.Or(*repeats, 5)) {
		r, err := tune.Tuning{
			Command: command, Variables: []tune.Variable{workers}, Goal: experiment.Wall.Name, Tolerance: tune.DefaultTolerance,
			Plan: experiment.Plan{Warmup: 1, Seed: seed}, Measure: experiment.Method{}.Measure,
		}.Run(ctx)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		n, _ := strconv.Atoi(string(*r.Recommended))
		fmt.Printf("tune: %d workers, %.2f times the knee, %+.1f%% from the best, %d values tried\n", n, float64(n)/float64(knee), 100*(wall[n]/best-1), len(r.Points))
	}
	return nil
}

// pooledRuns is the fewest runs behind a point of the sweep, but for the slow ones below ten workers.
const pooledRuns = 21

// sweep returns the wall time by worker count. Each is the median over the counts within a
// tenth of it, since the least of a thousand single runs would be the luckiest.
func sweep(ctx context.Context, command process.Command) ([]float64, error) {
	var order []int
	for n := 1; n <= mostWorkers; n++ {
		times := 1
		if n >= 10 {
			times = (pooledRuns + 2*(n/10)) / (2*(n/10) + 1)
		}
		order = append(order, slices.Repeat([]int{n}, times)...)
	}
	rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	raw, smooth := make([][]float64, mostWorkers+1), make([]float64, mostWorkers+1)
	for _, n := range order {
		run, err := experiment.Method{}.Measure(ctx, command.Replace("{workers}", strconv.Itoa(n)))
		if err != nil {
			return nil, err
		}
		wall, _ := run.Get(experiment.Wall.Name)
		raw[n] = append(raw[n], wall.Value)
	}
	for n := 1; n <= mostWorkers; n++ {
		smooth[n] = stats.Median(slices.Concat(raw[n-n/10 : min(n+n/10, mostWorkers)+1]...))
	}
	return smooth, nil
}
