package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// nobody is the user and group of everything that is measured.
const nobody = 65534

// unprivileged prepares a command, which may be one of those built.
func unprivileged(name string, args ...string) *exec.Cmd {
	bin := os.Getenv(binVariable)
	cmd := exec.Command("env", append([]string{name}, args...)...)
	cmd.Dir = bin
	cmd.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TERM=xterm", "HOME=" + bin, "LANG=C.UTF-8"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

func stop(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // it may have ended
	_ = cmd.Wait()         // killed, as meant
}

// A load is taskload's arguments.
type load struct{ procs, threads, busy, churn int }

func (l load) String() string {
	return fmt.Sprintf("%d processes, %d threads, %d%% busy, %d new processes a second", l.procs, l.threads, l.busy, l.churn)
}

// start returns the pid of the load's root once all its threads exist.
func (l load) start() (root string, end func(), err error) {
	cmd := unprivileged("taskload", strings.Fields(fmt.Sprintf(
		"-procs %d -threads %d -busy %d -churn %d -for 30m", l.procs, l.threads, l.busy, l.churn))...)
	cmd.Stderr, cmd.SysProcAttr.Setpgid = os.Stderr, true
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	end = func() {
		stop(cmd)
		// Its processes die with their parents, and fall to us as pid 1.
		for err := error(nil); err == nil || errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(-cmd.Process.Pid, nil, 0, nil)
		}
	}
	if _, err := fmt.Fscanf(out, "ready %s", &root); err != nil {
		end()
		return "", nil, fmt.Errorf("starting taskload: %w", err)
	}
	return root, end, nil
}

// cpuTime reads the kernel's own total for a process.
func cpuTime(pid int) (time.Duration, error) {
	var ts unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &ts); err != nil {
		return 0, fmt.Errorf("reading the CPU clock of pid %d: %w", pid, err)
	}
	return time.Duration(ts.Nano()), nil
}

// openTerminal returns the two ends of a terminal of 50 lines.
func openTerminal() (screen, tty *os.File, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("opening a terminal: %w", err)
	}
	screen = os.NewFile(uintptr(fd), "terminal")
	n, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		err = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 50, Col: 160})
	}
	if err == nil {
		tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		screen.Close()
		return nil, nil, fmt.Errorf("opening a terminal: %w", err)
	}
	return screen, tty, nil
}
