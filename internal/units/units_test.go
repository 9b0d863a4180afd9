package units

import (
	"math"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Count(29312), "29,312"}, {Count(-1000), "-1,000"}, {Count(math.MinInt64), "-9,223,372,036,854,775,808"},
		{About(0.44), "0.4"}, {About(7), "7"}, {About(9.96), "10"}, {About(29312), "29,300"},
		{Plural(1, "cycle"), "1 cycle"}, {Plural(2000, "cycle"), "2,000 cycles"},
		{Bytes(999), "999 B"}, {Bytes(999_600), "1 MB"}, {Bytes(47.2e6), "47 MB"},
		{Duration(0), "0 s"}, {Duration(4 * time.Microsecond), "4 µs"}, {Duration(999_700 * time.Nanosecond), "1 ms"},
		{Duration(90 * time.Second), "90 s"}, {Seconds(720), "12 min"}, {Duration(26 * time.Hour), "26 h"},
		{Cores(0.001), "under 0.01 cores"}, {Cores(1.318), "1.32 cores"}, {Percent(0.001), "<1%"}, {Percent(0.414), "41%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
