package store

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Filter hides a process from a chart unless its mean or its peak is above a
// threshold.
type Filter struct {
	MeanCPU, PeakCPU       float64 // percent
	MeanMemory, PeakMemory float64 // MB, of 2²⁰ bytes as in topid
}

// DefaultFilter is topidchart's.
var DefaultFilter = Filter{2, 10, 10, 20}

// ParseFilter reads the four thresholds in their order. No text is the default.
func ParseFilter(text string) (Filter, error) {
	if text == "" {
		return DefaultFilter, nil
	}
	var v [4]float64
	parts := strings.Split(text, ",")
	valid := len(parts) == len(v)
	for i := 0; valid && i < len(v); i++ {
		var err error
		v[i], err = strconv.ParseFloat(strings.TrimSpace(parts[i]), 64)
		valid = err == nil && v[i] >= 0 && !math.IsInf(v[i], 0)
	}
	if !valid {
		return Filter{}, fmt.Errorf("filter %q: want four numbers, such as %v: mean and peak CPU in percent, then mean and peak memory in MB", text, DefaultFilter)
	}
	return Filter{v[0], v[1], v[2], v[3]}, nil
}

func (f Filter) String() string {
	return fmt.Sprintf("%g,%g,%g,%g", f.MeanCPU, f.PeakCPU, f.MeanMemory, f.PeakMemory)
}

func (f Filter) showsCPU(s Stats) bool { return s.Mean > f.MeanCPU || s.Peak > f.PeakCPU }

func (f Filter) showsMemory(s Stats) bool {
	return s.Mean > f.MeanMemory*(1<<20) || s.Peak > f.PeakMemory*(1<<20)
}
