package rules

import "testing"

func TestEvicts(t *testing.T) {
	allocated := []float64{12e6, 24e6, 48e6, 94e6}
	for name, c := range map[string]struct {
		live []float64
		want bool
	}{
		"a cache that has filled":   {[]float64{12e6, 24e6, 47e6, 72e6}, true},
		"a leak":                    {[]float64{12e6, 24e6, 47e6, 92e6}, false},
		"a leak that makes garbage": {[]float64{6e6, 12e6, 24e6, 47e6}, false},
	} {
		if got := evicts(c.live, allocated); got != c.want {
			t.Errorf("%s: evicts(%v, %v) = %t; want %t", name, c.live, allocated, got, c.want)
		}
	}
}
