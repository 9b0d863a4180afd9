package trigger

import (
	"fmt"
	"time"

	"github.com/gowhy/gowhy/internal/units"
)

// A judge follows the conditions over the looks at one process.
type judge struct {
	conditions []Condition
	hold       time.Duration
	*history
	since []time.Time // from when each condition has held; zero if it does not
}

func newJudge(conditions []Condition, hold time.Duration) *judge {
	return &judge{conditions, hold, newHistory(conditions), make([]time.Time, len(conditions))}
}

// see takes the next look, and reports whether any condition holds at it.
func (j *judge) see(l look) (holds bool) {
	j.add(l)
	for i, c := range j.conditions {
		switch from, ok := c.test(j.history); {
		case !ok:
			j.since[i] = time.Time{}
		case j.since[i].IsZero():
			j.since[i] = from
		}
		holds = holds || !j.since[i].IsZero()
	}
	return holds
}

// reason describes the first condition that has held for long enough; it is empty if none has.
func (j *judge) reason() string {
	// Two looks that are meant to be a second apart are as often a hair less as more.
	slack := min(j.hold/20, 100*time.Millisecond)
	for i, c := range j.conditions {
		if held := j.now.time.Sub(j.since[i]); !j.since[i].IsZero() && held >= j.hold-slack {
			if held == 0 {
				return fmt.Sprintf("%s held (%s)", c, c.describe(j.history))
			}
			return fmt.Sprintf("%s held for %s (%s)", c, units.Duration(held), c.describe(j.history))
		}
	}
	return ""
}
