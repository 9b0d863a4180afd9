//go:build !linux

package collect

import "errors"

func (v *visit) localClock() (clock, error) {
	return nil, errors.New("reading a local process's CPU clock needs Linux")
}
