package load

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func newTimerFile() *os.File {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "timerfd")
}

// sleepOn waits in the network poller, so that it holds no P that a request could use.
func sleepOn(timer *os.File, d time.Duration) error {
	raw, err := timer.SyscallConn()
	if err != nil {
		return err
	}
	var armErr error
	err = raw.Control(func(fd uintptr) {
		armErr = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
	})
	if err = errors.Join(err, armErr); err != nil {
		return err
	}
	var expirations [8]byte
	_, err = timer.Read(expirations[:])
	return err
}
