package evidence

import (
	"math"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

func TestCountedStopsAreHeldAgainstWhatElseStopsAGoroutine(t *testing.T) {
	loop := &stacks.Frame{Function: "main.loop", File: "main.go", Line: 7}
	under := func(function string) stacks.Stack { return stacks.Stack{{Function: function}, loop} }
	ticker := func(period time.Duration) []capture.Timers {
		return []capture.Timers{{Calls: sendsTime, Count: 1, Period: period}}
	}
	work := facts.Sample{Stack: stacks.Stack{loop}, Cores: 0.2}
	call := facts.Sample{Stack: under("syscall.write"), Activity: stacks.Syscalls, Cores: 0.1}
	sleep := facts.Sample{Stack: under("time.Sleep"), Cores: 0.0002}
	const counted = 2000
	for name, c := range map[string]struct {
		wait      stacks.Wait
		goVersion string
		cycles    float64
		timers    []capture.Timers
		samples   []facts.Sample
		want      float64
	}{
		"a sleep and nothing else":           {wait: stacks.Sleep, cycles: 5, want: counted},
		"a sleep beside many GC cycles":      {wait: stacks.Sleep, cycles: 150, want: 500},
		"system calls that count as stops":   {wait: stacks.Sleep, goVersion: "go1.23", samples: []facts.Sample{call, sleep}, want: 100},
		"system calls that do not":           {wait: stacks.Sleep, goVersion: "go1.26", samples: []facts.Sample{call, sleep}, want: counted},
		"a receive from a slow ticker":       {wait: stacks.ChanReceive, timers: ticker(10 * time.Millisecond), want: 100},
		"a receive from a fast ticker":       {wait: stacks.ChanReceive, timers: ticker(100 * time.Microsecond), want: counted},
		"a receive from timers that it sets": {wait: stacks.Select, samples: []facts.Sample{{Stack: under("time.After"), Cores: 0.01}}, want: counted},
	} {
		code := new(stacks.Code)
		e := &Evidence{code: code, Facts: facts.NewSet(facts.Process{GoVersion: c.goVersion}, code), Runtime: &Runtime{timers: [][]capture.Timers{c.timers}}}
		facts.Samples.Put(e.Facts, append(c.samples, work))
		facts.GC.Put(e.Facts, facts.GCPace{Cycles: c.cycles})
		turns := []*facts.Turn{{Stack: under("runtime.gopark"), Wait: c.wait, ByTimer: true, Goroutines: 1, PerSecond: counted}}
		e.discountOtherStops(turns)
		e.boundByTickers(turns)
		if got := turns[0].PerSecond; math.Abs(got-c.want) > 1 {
			t.Errorf("%s: %d stops a second became %.0f wake-ups; want %.0f", name, counted, got, c.want)
		}
	}
}
