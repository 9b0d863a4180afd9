package experiment

import (
	"strings"

	"github.com/gowhy/gowhy/internal/units"
)

// Format writes a value to three significant digits, since a comparison turns on a few percent.
func Format(value float64, unit string) string {
	numerator, _, _ := strings.Cut(unit, "/")
	switch numerator = numerator[strings.LastIndex(numerator, "-")+1:]; {
	case unit == Share:
		return units.Precise(100*value) + "%"
	case unit == PerSecond:
		return units.Precise(value) + "/s"
	case numerator == Seconds:
		return units.PreciseSeconds(value)
	case unit == "B/s":
		return units.PreciseBytes(value) + "/s"
	case numerator == Bytes || numerator == "bytes":
		return units.PreciseBytes(value)
	}
	return units.Precise(value)
}

// String writes the change of the median.
func (c Change) String() string {
	if c.Percent == nil {
		return "from zero"
	}
	return units.PercentChange(*c.Percent)
}

// String writes the bounds, or nothing if there are none.
func (i *Interval) String() string {
	if i == nil {
		return ""
	}
	return units.PercentChange(i.Low) + " to " + units.PercentChange(i.High)
}

// List joins words as a sentence does: a, b and c.
func List(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
