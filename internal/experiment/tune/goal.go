package tune

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/perf/benchunit"

	"github.com/gowhy/gowhy/internal/experiment"
)

// A Limit is a bound that a value's median must keep.
type Limit struct {
	text, metric, unit string
	above, orEqual     bool
	bound              float64
}

var limitForm = regexp.MustCompile(`^\s*([^<>]*[^<>\s])\s*([<>])(=?)(.*)$`)

// ParseLimit reads METRIC<VALUE or METRIC>VALUE, with or without =.
func ParseLimit(text string) (Limit, error) {
	m := limitForm.FindStringSubmatch(text)
	if m == nil {
		return Limit{}, errors.New("write a metric and a bound, in quotes, such as 'p99<20ms' or 'throughput>1000'")
	}
	bound, unit, err := experiment.ParseQuantity(strings.TrimSuffix(m[4], "/s"))
	return Limit{strings.TrimSpace(text), m[1], unit, m[2] == ">", m[3] != "", bound}, err
}

// excess is 0 for a value that keeps the limit, and grows with its distance from the bound.
func (l Limit) excess(value float64) float64 {
	if value == l.bound && l.orEqual || value != l.bound && value > l.bound == l.above {
		return 0
	}
	return math.SmallestNonzeroFloat64 + math.Abs(value-l.bound)/max(math.Abs(l.bound), math.Abs(value), math.SmallestNonzeroFloat64)
}

// checkUnit refuses 'p99<20', which would pass as 20 seconds.
func (l Limit) checkUnit(m experiment.Metric) error {
	kind, _, _ := strings.Cut(m.Unit, "/")
	if !slices.Contains([]string{experiment.Seconds, experiment.Bytes, experiment.Share}, kind) {
		kind = experiment.Number
	}
	if kind == l.unit || l.bound == 0 {
		return nil
	}
	example := map[string]string{experiment.Seconds: "20ms", experiment.Bytes: "500MB", experiment.Share: "1%", experiment.Number: "1000"}
	return fmt.Errorf("--keep '%s': %s needs a bound such as %s", l.text, l.metric, example[kind])
}

// findMetric returns the metric of a run that a name means: one of gowhy's or the user's,
// a benchmark for its time, or a unit that only one benchmark has.
func findMetric(run experiment.Run, name string) (experiment.Metric, error) {
	if perRequest, ok := run.Get(experiment.CPUPerRequest.Name); ok && name == experiment.CPU.Name {
		return perRequest.Metric, nil
	}
	if v, ok := run.Get(strings.TrimPrefix(name, "Benchmark")); ok {
		return v.Metric, nil
	}
	_, unit := benchunit.Tidy(1, name)
	var known []string
	var found []experiment.Metric
	for _, v := range run.Values {
		if v.Benchmark && (v.Unit == unit || v.Unit == "sec/op" && strings.HasPrefix(v.Name, strings.TrimPrefix(name, "Benchmark")+"-")) {
			found = append(found, v.Metric)
		}
		if !slices.Contains(known, v.Name) {
			known = append(known, v.Name)
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	return experiment.Metric{}, fmt.Errorf("there is no one metric %q; the command gives %s", name, experiment.List(known))
}

var procsSuffix = regexp.MustCompile(`-\d+$`)

// dropProcs takes the GOMAXPROCS off benchmarks' names, under which each value of it would have benchmarks of its own.
func dropProcs(run *experiment.Run, procs Value) {
	for i := range run.Values {
		if v := &run.Values[i]; v.Benchmark && procs != "1" {
			v.Name = procsSuffix.ReplaceAllString(v.Name, "")
		}
	}
}
