//go:build !linux

package process

import "errors"

var errNoPinning = errors.New("pinning to CPUs needs Linux")

func allowedCPUs() ([]int, error) { return nil, errNoPinning }

// PinSelf confines this process to some CPUs.
func PinSelf([]int) error { return errNoPinning }
