package server

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/gowhy/gowhy/internal/store"
)

// latestMillis is in the year 2255, just short of where nanoseconds overflow.
const latestMillis = 9e12

// A badQuery is a mistake in a URL.
type badQuery struct{ error }

// parseQuery reads the view that the pages keep in their URL: from and to, or the last so
// many seconds, the filter, and one process.
func parseQuery(values url.Values, run store.RunInfo) (q store.Query, err error) {
	if q.Filter, err = store.ParseFilter(values.Get("filter")); err != nil {
		return q, badQuery{err}
	}
	if q.From, err = timeParam(values, "from"); err != nil {
		return q, err
	}
	if q.To, err = timeParam(values, "to"); err != nil {
		return q, err
	}
	if !q.To.IsZero() && q.From.After(q.To) {
		return q, badQuery{fmt.Errorf("from=%s is after to=%s", values.Get("from"), values.Get("to"))}
	}
	last, err := numberParam(values, "last", "a number of seconds")
	if err != nil {
		return q, err
	}
	end := run.End.Time()
	if !q.To.IsZero() {
		end = q.To
	}
	if q.From.IsZero() && last > 0 && last < end.Sub(run.Start.Time()).Seconds() {
		q.From = end.Add(-time.Duration(last * float64(time.Second)))
	}
	q.Process = values.Get("process")
	return q, nil
}

// timeParam returns the zero time for a parameter that is absent.
func timeParam(values url.Values, name string) (time.Time, error) {
	millis, err := numberParam(values, name, "a time in Unix milliseconds")
	if millis == 0 {
		return time.Time{}, err
	}
	return store.Millis(millis).Time(), nil
}

func numberParam(values url.Values, name, meaning string) (float64, error) {
	text := values.Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > latestMillis {
		return 0, badQuery{fmt.Errorf("%s=%q is not %s", name, text, meaning)}
	}
	return n, nil
}
