// Package units formats quantities for people. Most of it rounds to what a sampled measurement
// can support. The functions in precise.go keep more digits, for figures that are compared.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Count formats n exactly, with thousands separators: 29,312.
func Count(n int64) string {
	if n < 0 {
		return "-" + group(strconv.FormatInt(n, 10)[1:])
	}
	return group(strconv.FormatInt(n, 10))
}

func group(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// About formats an estimate or a rate: 0.4, 7.5, 83, 29,300.
func About(x float64) string {
	if math.Abs(x) < 9.95 {
		return strings.TrimSuffix(strconv.FormatFloat(x, 'f', 1, 64), ".0")
	}
	step := math.Max(1, math.Pow(10, math.Floor(math.Log10(math.Abs(x)))-2))
	return Count(int64(math.Round(x/step) * step))
}

// Plural formats a count with its noun: "1 cycle", "3 cycles".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(int64(n)) + " " + noun + "s"
}

// Bytes formats a size in decimal units: 47 MB.
func Bytes(n float64) string {
	n, unit := scale(n, byteUnits)
	return About(n) + " " + unit
}

// Each unit of these is a thousand of the one before.
var (
	byteUnits = []string{"B", "kB", "MB", "GB", "TB"}
	timeUnits = []string{"ns", "µs", "ms", "s"}
)

// scale converts x from the first of the units to the one in which it rounds to under a thousand, or to the last.
func scale(x float64, units []string) (float64, string) {
	for len(units) > 1 && math.Abs(x) >= 999.5 {
		x /= 1000
		units = units[1:]
	}
	return x, units[0]
}

// Duration formats d in one unit: 4 µs, 78 ms, 2.5 s, 12 min.
func Duration(d time.Duration) string {
	switch s := d.Seconds(); {
	case d == 0:
		return "0 s"
	case s < 999.5e-9:
		return About(s*1e9) + " ns"
	case s < 999.5e-6:
		return About(s*1e6) + " µs"
	case s < 0.9995:
		return About(s*1e3) + " ms"
	case s < 120:
		return About(s) + " s"
	case s < 2*3600:
		return About(s/60) + " min"
	default:
		return About(s/3600) + " h"
	}
}

// Seconds is Duration for a number of seconds.
func Seconds(s float64) string { return Duration(time.Duration(s * float64(time.Second))) }

// Age is Duration to the second, for spans that may reach days.
func Age(d time.Duration) string {
	if days := d.Hours() / 24; days >= 2 {
		return About(math.Floor(days)) + " days"
	}
	return Duration(max(d.Round(time.Second), 0))
}

// Clock formats seconds for a narrow column: 3:07, 2h05, 5d.
func Clock(seconds float64) string {
	switch s := int(seconds); {
	case s < 3600:
		return fmt.Sprintf("%d:%02d", s/60, s%60)
	case s < 100*3600:
		return fmt.Sprintf("%dh%02d", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd", s/(24*3600))
	}
}

// Cores formats a CPU rate, where 1 is one core kept busy.
func Cores(c float64) string {
	if c > 0 && c < 0.005 {
		return "under 0.01 cores"
	}
	return fmt.Sprintf("%.2f cores", c)
}

// Percent formats a share, where 1 is the whole.
func Percent(share float64) string {
	if share > 0 && share < 0.005 {
		return "<1%"
	}
	return WholePercent(share)
}

// WholePercent is Percent without the "<1%", for gauges and thresholds.
func WholePercent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
