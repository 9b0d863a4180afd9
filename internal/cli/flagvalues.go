package cli

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/units"
)

// seconds is a positive duration flag that also takes a bare number of seconds.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d <= 0 {
		return errors.New("write a positive duration, such as 30s or 2m")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string { return time.Duration(*s).String() }
func (s *seconds) Type() string   { return "duration" }

// pause is a flag like seconds that also takes zero.
type pause seconds

func (p *pause) Set(text string) error {
	if d, err := time.ParseDuration(text); err == nil && d == 0 {
		*p = 0
		return nil
	}
	return (*seconds)(p).Set(text)
}

func (p *pause) String() string { return time.Duration(*p).String() }
func (p *pause) Type() string   { return "duration" }

// age is a duration flag that also takes days. It takes no bare number: read as seconds, the
// 30 of someone who meant days would delete everything.
type age time.Duration

func (a *age) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		if d, err = time.ParseDuration(days + "h"); d > math.MaxInt64/24 {
			return errors.New("that is too long; leave the flag out to keep runs for ever")
		}
		d *= 24
	}
	if err != nil || d < 0 {
		return errors.New("write a duration with its unit, such as 36h or 30d")
	}
	*a = age(d)
	return nil
}

func (a *age) String() string {
	if *a == 0 {
		return "0" // which help knows for no default
	}
	return time.Duration(*a).String()
}

func (a *age) Type() string { return "duration" }

// size is a flag for a number of bytes. Like age it insists on the unit.
type size int64

func (s *size) Set(text string) error {
	n, err := units.ParseBytes(text)
	*s = size(n)
	return err
}

func (s *size) String() string {
	if *s == 0 {
		return "0" // which help knows for no default
	}
	return strings.ReplaceAll(units.Bytes(float64(*s)), " ", "")
}

func (s *size) Type() string { return "size" }

func parseInto[T any](to *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*to, err = parse(text)
		return err
	}
}

func appendInto[T any](to *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		item, err := parse(text)
		*to = append(*to, item)
		return err
	}
}
