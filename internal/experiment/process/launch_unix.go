//go:build linux || darwin

package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

const shell = "/bin/sh"

// gate makes a shell say its pid on descriptor 3 and wait there. The clocks start when it
// is let through, so its own start-up is in no figure.
const gate = `echo $$ >&3; read -r gowhy_gate <&3 || exit; unset gowhy_gate; exec 3>&-; `

// relay starts the gated shell from another shell, which is then killed.
//
// Linux counts, in a process's peak memory, the peak of the address space that it left at
// exec. Go starts children with vfork, so that would be the supervisor's, several times
// a small program's own. This way it is a shell's.
const relay = shell + ` -c "$0" "$@"; exit`

// A launch is a command that is ready to go.
type launch struct {
	pid, group int
	gate       *os.File // nil if it is already running
}

// prepare starts c's shell and holds it at the gate. With relayed, the caller must adopt orphans.
func prepare(c Command, relayed bool) (launch, error) {
	if err := enter(c); err != nil {
		return launch{}, err
	}
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	if c.Script == "" {
		path, err := exec.LookPath(c.Args[0])
		if err != nil {
			return launch{}, fmt.Errorf("cannot run %s: %w", c.Args[0], errors.Unwrap(err))
		}
		if _, err := os.Stat(shell); err != nil {
			return startBare(c, path, attr)
		}
	}
	args := append([]string{shell, "-c", gate + `exec "$@"`, "sh"}, c.Args...)
	if c.Script != "" {
		args = []string{shell, "-c", gate + `eval "shift; $1"`, "sh", withExec(c.Script)}
	}
	if relayed {
		args = append([]string{shell, "-c", relay}, args[2:]...)
	}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return launch{}, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	l := launch{gate: os.NewFile(uintptr(ends[0]), "gate")}
	attr.Files = append(attr.Files, uintptr(ends[1]))
	l.group, err = syscall.ForkExec(shell, args, attr)
	_ = syscall.Close(ends[1])
	if err == nil {
		_, err = fmt.Fscanln(l.gate, &l.pid)
	}
	if err != nil {
		return launch{}, fmt.Errorf("cannot start %s to run the command: %w", shell, err)
	}
	if relayed {
		_ = syscall.Kill(l.group, syscall.SIGKILL)
		waitFor(l.group)
	}
	return l, confine(l.pid, c)
}

// startBare serves an image without a shell. The command takes its conditions from the
// thread that starts it, since there is no moment at which to set them.
func startBare(c Command, path string, attr *syscall.ProcAttr) (launch, error) {
	runtime.LockOSThread()
	if err := confine(0, c); err != nil {
		return launch{}, err
	}
	pid, err := syscall.ForkExec(path, c.Args, attr)
	if err != nil {
		return launch{}, fmt.Errorf("cannot run %s: %w", c.Args[0], err)
	}
	return launch{pid: pid, group: pid}, nil
}

// enter gives the supervisor the command's folder and environment, so that it finds the same program.
func enter(c Command) error {
	if err := os.Chdir(cmp.Or(c.Dir, ".")); err != nil {
		return fmt.Errorf("cannot run in %s: %w", c.Dir, errors.Unwrap(err))
	}
	for _, change := range c.Env {
		name, value, set := strings.Cut(change, "=")
		if !set {
			_ = os.Unsetenv(name)
		} else if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("cannot set the variable %q: %w", name, err)
		}
	}
	return nil
}

// withExec makes a simple command replace its shell, which would otherwise count as a
// thread, and have the pid that observers attach to.
func withExec(script string) string {
	program, offset := Program(script)
	// Some systems have these as programs, which cannot do what the shell's own do.
	switch program {
	case "", "cd", "command", "read", "time", "ulimit", "umask", "wait":
		return script
	}
	if _, err := exec.LookPath(program); err != nil {
		return script
	}
	return script[:offset] + "exec " + script[offset:]
}

func confine(pid int, c Command) error {
	if c.CPUs != nil {
		if err := pin(pid, c.CPUs); err != nil {
			return err
		}
	}
	if c.Nice == 0 {
		return nil
	}
	if err := syscall.Setpriority(syscall.PRIO_PROCESS, pid, ownNice()+c.Nice); err != nil {
		return fmt.Errorf("cannot change nice by %d: %w; a negative change needs root", c.Nice, err)
	}
	return nil
}

// release lets the command run.
func (l launch) release() {
	if l.gate != nil {
		_, _ = l.gate.WriteString("\n")
		_ = l.gate.Close()
	}
}

func waitFor(pid int) {
	for {
		if _, err := syscall.Wait4(pid, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
