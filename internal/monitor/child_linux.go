package monitor

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// A child is the running command.
type child struct {
	process    *os.Process
	start, end time.Time
	exited     chan struct{} // closed once end is set
	status     unix.WaitStatus
	reaped     bool
}

func startChild(cmd *exec.Cmd) (*child, error) {
	exits, stops := make(chan os.Signal, 1), make(chan os.Signal, 4)
	signal.Notify(exits, unix.SIGCHLD)
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP} {
		if !signal.Ignored(sig) { // as under nohup, which the command must inherit
			signal.Notify(stops, sig)
		}
	}
	c := &child{start: time.Now(), exited: make(chan struct{})}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.process = cmd.Process
	go func() {
		for !c.hasExited() {
			select {
			case <-exits:
			case sig := <-stops:
				c.forward(sig)
			}
		}
		c.end = time.Now()
		signal.Stop(stops)
		close(c.exited)
	}()
	return c, nil
}

// hasExited reaps orphans, but tries to leave the command itself a zombie for
// the last sample to read.
func (c *child) hasExited() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, c.process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	if err == nil && info.Signo != 0 {
		return true
	}
	c.reapZombies()
	return c.reaped
}

func (c *child) reapZombies() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid == c.process.Pid {
			c.status, c.reaped = status, true
		} else if pid <= 0 && !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// reap returns the exit status of a command that has exited, as a shell would.
func (c *child) reap() int {
	c.reapZombies()
	if c.status.Signaled() {
		return 128 + int(c.status.Signal())
	}
	return c.status.ExitStatus()
}

// forward passes a signal on, unless the terminal has sent it to both of us:
// many programs take a second Ctrl-C as the order to skip their cleanup.
func (c *child) forward(sig os.Signal) {
	if (sig == unix.SIGINT || sig == unix.SIGQUIT) && inForeground() {
		return
	}
	_ = c.process.Signal(sig) // it may just have exited
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(tty)
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
