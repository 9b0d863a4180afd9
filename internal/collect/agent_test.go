package collect

import (
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
)

// The real agent is tested from cmd/gowhy. These are the servers that only seem to be one.

func TestPlainPprofIsAskedNothingOfTheAgent(t *testing.T) {
	t.Parallel()
	m, o := startMock(t, nil), options()
	mustCollect(t, m.URL, o)
	if asked := slices.Concat(m.asked("/process"), m.asked("/runtime"), m.asked("/snapshots"), m.asked("block?seconds")); len(asked) > 0 {
		t.Errorf("asked for %v", asked)
	}
	o.Snapshot = LastSnapshot
	if _, err := Collect(t.Context(), []string{m.URL}, o); err == nil || !strings.Contains(err.Error(), "needs gowhy's agent") {
		t.Error(err)
	}
}

func TestLaterAgentStillGivesItsProfiles(t *testing.T) {
	t.Parallel()
	m := startMock(t, func(handler string, w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Gowhy-Agent", "2")
		own := slices.Contains([]string{"process", "runtime", "snapshots"}, handler)
		if own {
			_, _ = io.WriteString(w, `{"schema": 2, "counters": {"cpu_seconds": 1}}`)
		}
		return own
	})
	c := mustCollect(t, m.URL, options())
	wantSource(t, c, "cpu", capture.OK, "")
	wantSource(t, c, capture.ClockSource, capture.Missing, "later release")
	wantSource(t, c, "runtime", capture.Missing, "later release")
}

func TestSchedulerWaitsOfAWindow(t *testing.T) {
	before, after := metricHistogram{{0, 1e-6, 5}, {1, 2, 1}}, metricHistogram{{0, 1e-6, 7}, {1, 2, 1}, {4, 0, 1}}
	want := []capture.Bucket{{To: time.Microsecond, Count: 2 * trackedWaits}, {From: 4 * time.Second, To: math.MaxInt64, Count: trackedWaits}}
	if got := after.waitsSince(before); !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
	if count, seconds := after.total(); *count != 9 || math.Abs(*seconds-5.5) > 1e-3 {
		t.Errorf("%d waits of %v s", *count, *seconds)
	}
}
