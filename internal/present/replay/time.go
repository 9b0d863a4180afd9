package replay

import (
	"fmt"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
)

// ParseTime reads a moment of a recording: a date and time, a time of day, or a
// duration after its start or, with a minus, before its end.
func ParseTime(text string, span recording.Span, zone *time.Location) (recording.Time, error) {
	start, end := span.Start.Std().In(zone), span.End.Std()
	if d, err := time.ParseDuration(text); err == nil && strings.HasPrefix(text, "-") {
		return max(recording.At(end.Add(d)), 0), nil
	} else if err == nil {
		return recording.At(start.Add(d)), nil
	}
	for _, layout := range []string{"2006-01-02 15:04:05Z07:00", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), zone); err == nil {
			return max(recording.At(t), 0), nil
		}
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		clock, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		t := time.Date(start.Year(), start.Month(), start.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
		// In a recording of a night, 03:00 is the morning after it began.
		if next := t.AddDate(0, 0, 1); t.Before(start) && next.Sub(end) < start.Sub(t) {
			t = next
		}
		return recording.At(t), nil
	}
	return 0, fmt.Errorf("%q is not a time such as 14:30, '2026-03-09 14:30:05', 90s after the start or -5m before the end", text)
}
