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
		{Age(50 * time.Hour), "2 days"}, {Clock(187), "3:07"}, {Clock(7500), "2h05"}, {WholePercent(0.001), "0%"},
		{Precise(1.5), "1.50"}, {Precise(29312.4), "29,312"}, {Short(1.5), "1.5"}, {PreciseBytes(47.2e6), "47.2 MB"},
		{PreciseSeconds(0), "0 s"}, {PreciseSeconds(0.0015), "1.50 ms"}, {PreciseSeconds(720), "720 s"},
		{Amount(1500, "nanoseconds"), "1.5 µs"}, {Amount(4e12, "nanoseconds"), "4,000 s"}, {Amount(1500, "count"), "1,500"},
		{PrecisePercent(0.414), "41.4%"}, {Growth(0.5), "+50%"}, {PercentChange(2.54), "+2.5%"}, {PercentChange(-99.99), "-99.9%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
