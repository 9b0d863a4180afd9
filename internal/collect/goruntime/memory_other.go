//go:build !linux

package goruntime

import (
	"errors"
	"fmt"
)

type processMemory int

func (processMemory) read([]span) (int, error) {
	return 0, fmt.Errorf("reading another process's memory needs Linux: %w", errors.ErrUnsupported)
}
