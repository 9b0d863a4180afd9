//go:build !linux

package load

import (
	"errors"
	"os"
	"time"
)

func newTimerFile() *os.File { return nil }

func sleepOn(*os.File, time.Duration) error { return errors.ErrUnsupported }
