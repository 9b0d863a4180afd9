//go:build !linux

package collect

import (
	"context"
	"errors"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
)

func (v *visit) localClock() (clock, error) {
	return nil, errors.New("finding the server's process needs Linux")
}

func (v *visit) watchFromOutside(context.Context, time.Duration) (stop func()) { return func() {} }

func fromProcess(context.Context, int, Options) (*capture.Capture, error) { return nil, errNeedsLinux }

func fromCommand(context.Context, []string, Options) (*capture.Capture, error) {
	return nil, errNeedsLinux
}
