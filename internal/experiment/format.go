package experiment

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/units"
)

// Format writes a value to three significant digits, since a comparison turns on a few percent.
func Format(value float64, unit string) string {
	numerator, _, _ := strings.Cut(unit, "/")
	switch numerator = numerator[strings.LastIndex(numerator, "-")+1:]; {
	case unit == Share:
		return digits(100*value) + "%"
	case unit == PerSecond:
		return digits(value) + "/s"
	case numerator == Seconds && value == 0:
		return "0 s"
	case numerator == Seconds:
		return scaled(value*1e9, "ns", "µs", "ms", "s")
	case unit == "B/s":
		return scaled(value, "B", "kB", "MB", "GB", "TB") + "/s"
	case numerator == Bytes || numerator == "bytes":
		return scaled(value, "B", "kB", "MB", "GB", "TB")
	}
	return digits(value)
}

func scaled(value float64, names ...string) string {
	for len(names) > 1 && math.Abs(value) >= 999.5 {
		value, names = value/1000, names[1:]
	}
	return digits(value) + " " + names[0]
}

func digits(x float64) string {
	switch size := math.Abs(x); {
	case size >= 1e15 || size < 1e-4 && size > 0:
		return strconv.FormatFloat(x, 'g', 3, 64)
	case size >= 99.95 || x == math.Round(x):
		return units.Count(int64(math.Round(x)))
	}
	return fmt.Sprintf("%#.3g", x)
}

// FormatPercent writes a change with its sign: -34%, +2.5%, 0%.
func FormatPercent(percent float64) string {
	switch {
	case math.Abs(percent) < 0.05:
		return "0%"
	case math.Abs(percent) >= 1e9:
		return fmt.Sprintf("%+.2g%%", percent)
	case percent < -99.5 && percent > -100: // not all of it
		return fmt.Sprintf("%.1f%%", max(percent, -99.9))
	case percent > 0:
		return "+" + units.About(percent) + "%"
	}
	return units.About(percent) + "%"
}

// String writes the change of the median.
func (c Change) String() string {
	if c.Percent == nil {
		return "from zero"
	}
	return FormatPercent(*c.Percent)
}

// String writes the bounds, or nothing if there are none.
func (i *Interval) String() string {
	if i == nil {
		return ""
	}
	return FormatPercent(i.Low) + " to " + FormatPercent(i.High)
}

// List joins words as a sentence does: a, b and c.
func List(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
