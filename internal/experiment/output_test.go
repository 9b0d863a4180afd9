package experiment

import (
	"math"
	"testing"
)

func TestPatternsReadTheLastMatch(t *testing.T) {
	for output, want := range map[string]Value{
		"n: 1\nn: 1,250\n": {Metric: Metric{Unit: Number}, Value: 1250},
		"n: 1.5e3":         {Metric: Metric{Unit: Number}, Value: 1500},
		"n: 20ms\r\n":      {Metric: Metric{Unit: Seconds}, Value: 0.02},
		"n: 1m30s":         {Metric: Metric{Unit: Seconds}, Value: 90},
		"n: 1.5 KiB":       {Metric: Metric{Unit: Bytes}, Value: 1536},
		"n: .5%":           {Metric: Metric{Unit: Share}, Value: 0.005},
		"n: 1,5":           {}, // a decimal comma must not read as 15
		"n: NaN":           {},
		"n: 1e999":         {},
		"nothing":          {},
	} {
		p, _ := ParsePattern(`n=^n: (.*)`)
		if got, err := p.find(nil, []byte(output)); (err != nil) != (want.Unit == "") || got.Unit != want.Unit || math.Abs(got.Value-want.Value) > 1e-12 {
			t.Errorf("%q: %+v, %v", output, got, err)
		}
	}
}

func TestPatternsSayWhichWayIsBetter(t *testing.T) {
	for text, higher := range map[string]bool{"rps=x": true, "rows_per_sec=x": true, "hits:higher=x": true, "ops:lower=x": false, "drops=x": false} {
		if p, err := ParsePattern(text); err != nil || p.Higher != higher {
			t.Errorf("%s: %+v, %v", text, p, err)
		}
	}
	for _, text := range []string{"cpu=x", "x", "a b=x", "a:up=x", "a=("} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
