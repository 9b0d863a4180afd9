package monitor

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gowhy/gowhy/internal/recording"
)

func readKernel() kernel {
	k := kernel{cpus: runtime.NumCPU()}
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		k.host = unix.ByteSliceToString(name.Nodename[:])
		for _, part := range [][]byte{name.Sysname[:], name.Release[:], name.Version[:], name.Machine[:]} {
			k.uname = strings.TrimSpace(k.uname + " " + unix.ByteSliceToString(part))
		}
	}
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		k.bootID = strings.TrimSpace(string(id))
	}
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil {
		k.boot = max(recording.At(time.Now().Add(-time.Duration(uptime.Nano()))), 0)
	}
	// topid may be pinned to fewer CPUs than what it watches.
	if stat, err := os.ReadFile("/proc/stat"); err == nil {
		k.cpus = max(k.cpus, bytes.Count(stat, []byte("\ncpu")))
	}
	return k
}

// shellCommand returns a command that ctx ends together with its children.
func shellCommand(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}
