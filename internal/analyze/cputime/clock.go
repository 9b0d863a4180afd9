package cputime

import (
	"fmt"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

// impossibleCoverage is more than sampling error can add. The clock is then another process's.
const impossibleCoverage = 1.5

// A Clock is the kernel's account of the time that was profiled. It gives
// a rate, because a request starts before its profile and ends after it.
type Clock struct {
	Cores       float64
	Seconds     float64 // from First to Last
	First, Last capture.Reading
}

func (m *Measurement) readClock(readings []capture.Reading) {
	if len(readings) < 2 {
		return
	}
	first, last := readings[0], readings[len(readings)-1]
	if m.Pprof != nil {
		inputs := m.Pprof.inputs
		var ok bool
		first, last, ok = bracket(readings, inputs[0].Part.Start, inputs[len(inputs)-1].Part.End)
		if !ok {
			m.ClockStatus = &capture.Source{Name: capture.ClockSource, Status: capture.Partial, Reason: "it was not read on both sides of the CPU profile"}
			return
		}
	}
	wall := last.Time.Sub(first.Time).Seconds()
	used := last.CPUSeconds - first.CPUSeconds
	if wall <= 0 || used < 0 {
		return
	}
	if m.Pprof != nil && m.Pprof.Seconds > impossibleCoverage*used+JudgedSeconds {
		reason := fmt.Sprintf("it shows %s of CPU where the profile shows %s, so it is another process's, such as a proxy's",
			units.Seconds(used), units.Seconds(m.Pprof.Seconds))
		m.ClockStatus = &capture.Source{Name: capture.ClockSource, Status: capture.Failed, Reason: reason}
		return
	}
	m.Clock = &Clock{Cores: used / wall, Seconds: wall, First: first, Last: last}
}

// bracket returns the last reading up to start and the first from end on.
func bracket(readings []capture.Reading, start, end time.Time) (first, last capture.Reading, ok bool) {
	for _, r := range readings {
		if !r.Time.After(start) {
			first, ok = r, true
		}
		if !r.Time.Before(end) {
			return first, r, ok
		}
	}
	return first, last, false
}
