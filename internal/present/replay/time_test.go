package replay

import (
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
)

func TestParseTimeInARecordingOfANight(t *testing.T) {
	zone := time.FixedZone("", 2*3600)
	start := time.Date(2026, 3, 9, 22, 0, 30, 0, zone)
	span := recording.Span{Start: recording.At(start), End: recording.At(start.Add(8 * time.Hour))}
	for text, want := range map[string]string{
		"90s": "09 22:02:00", "-30m": "10 05:30:30", "23:15": "09 23:15:00", "03:00:05": "10 03:00:05", "22:00": "09 22:00:00", "07:00": "10 07:00:00",
		"2026-03-10": "10 00:00:00", "2026-03-10 01:02": "10 01:02:00", "2026-03-10T01:02:03.5Z": "10 03:02:03",
	} {
		if got, err := ParseTime(text, span, zone); err != nil || got.Std().In(zone).Format("02 15:04:05") != want {
			t.Errorf("%s is %v (%v), want %s", text, got.Std().In(zone), err, want)
		}
	}
}
