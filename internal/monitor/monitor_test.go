package monitor

import (
	"slices"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/table"
	"github.com/gowhy/gowhy/pidinfo"
)

func parse(t *testing.T, args ...string) *config {
	t.Helper()
	c, err := parseFlags(args)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaultsAndImplications(t *testing.T) {
	if c := parse(t); c.interval != time.Second || c.count != 3600 || c.table != (table.Options{}) || c.sampler.Fields != pidinfo.FieldExactCPU {
		t.Errorf("defaults: %+v", c)
	}
	if c := parse(t, "-tree", "-p", "1, db", "-p", "7"); !c.sampler.Descendants || !c.table.Args || !slices.Equal(c.targets, []string{"1", "db", "7"}) {
		t.Errorf("-tree: %+v", c)
	}
	if c := parse(t, "-n", "3"); c.table.Sort != table.ByCPU {
		t.Errorf("-n: %+v", c)
	}
	if c := parse(t, "-n", "3", "-sort", "pid"); c.table.Sort != table.ByPID {
		t.Errorf("-n with -sort: %+v", c)
	}
	if c := parse(t, "-v", "--", "ls", "-c", "--"); c.count >= 0 || !slices.Equal(c.command, []string{"ls", "-c", "--"}) {
		t.Errorf("command: %+v", c)
	}
}

func TestInterval(t *testing.T) {
	for value, want := range map[string]time.Duration{"2": 2 * time.Second, "0.5": time.Second / 2, "500ms": time.Second / 2, "1m": time.Minute} {
		if got := parse(t, "-i", value).interval; got != want {
			t.Errorf("-i %s = %v, want %v", value, got, want)
		}
	}
	for _, value := range []string{"0", "-1", "", "NaN", "Inf", "1e99", "5us", "soon"} {
		if _, err := parseFlags([]string{"-i", value}); err == nil {
			t.Errorf("-i %q was accepted", value)
		}
	}
}

func TestScheduleNeitherDriftsNorCatchesUp(t *testing.T) {
	var start time.Time
	for late, want := range map[time.Duration]time.Duration{
		30 * time.Millisecond: time.Second, 900 * time.Millisecond: 1900 * time.Millisecond, time.Minute: 61 * time.Second,
	} {
		if got := nextDue(start, start.Add(late), time.Second).Sub(start); got != want {
			t.Errorf("%v late: next at %v, want %v", late, got, want)
		}
	}
}
