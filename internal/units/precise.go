package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Precise formats x with at least three significant digits, unless it is a whole number: 0.0250, 1.50, 7, 29,312.
func Precise(x float64) string {
	switch size := math.Abs(x); {
	case size >= 1e15 || size < 1e-4 && size > 0:
		return Short(x)
	case size >= 99.95 || x == math.Round(x):
		return Count(int64(math.Round(x)))
	}
	return fmt.Sprintf("%#.3g", x)
}

// Short formats x with at most three significant digits: 0.025, 1.5, 7.
func Short(x float64) string { return strconv.FormatFloat(x, 'g', 3, 64) }

// PreciseBytes is Bytes with the digits of Precise: 47.2 MB.
func PreciseBytes(n float64) string {
	n, unit := scale(n, byteUnits)
	return Precise(n) + " " + unit
}

// PreciseSeconds is Seconds with the digits of Precise, in no unit above the second: 1.50 ms, 720 s.
func PreciseSeconds(s float64) string {
	if s == 0 {
		return "0 s"
	}
	x, unit := scale(s*1e9, timeUnits)
	return Precise(x) + " " + unit
}

// Amount formats a profile's value with the digits of Short. A unit other than pprof's "nanoseconds" and "bytes" is a Count.
func Amount(n int64, pprofUnit string) string {
	units := map[string][]string{"nanoseconds": timeUnits, "bytes": byteUnits}[pprofUnit]
	if units == nil || n == 0 {
		return Count(n)
	}
	x, unit := scale(float64(n), units)
	if math.Abs(x) >= 999.5 {
		return Count(int64(math.Round(x))) + " " + unit
	}
	return Short(x) + " " + unit
}

// Moment formats a time within a trace, to the microsecond.
func Moment(d time.Duration) string { return fmt.Sprintf("%.6f s", d.Seconds()) }

// PrecisePercent formats a share, where 1 is the whole, to a tenth of a percent.
func PrecisePercent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// Growth is PrecisePercent with a sign, and without a tenth that is 0: -34.2%, +50%.
func Growth(share float64) string {
	return strings.Replace(fmt.Sprintf("%+.1f%%", 100*share), ".0%", "%", 1)
}

// PercentChange formats a change that is given in percent, with its sign and the digits of About: -34%, +2.5%, 0%.
func PercentChange(percent float64) string {
	switch {
	case math.Abs(percent) < 0.05:
		return "0%"
	case math.Abs(percent) >= 1e9:
		return fmt.Sprintf("%+.2g%%", percent)
	case percent < -99.5 && percent > -100: // not all of it
		return fmt.Sprintf("%.1f%%", max(percent, -99.9))
	case percent > 0:
		return "+" + About(percent) + "%"
	}
	return About(percent) + "%"
}
