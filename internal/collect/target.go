package collect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
	"github.com/gowhy/gowhy/pidinfo"
)

// CommandMark is the first argument of a target that is a command to start.
const CommandMark = "--"

// A targetKind is what a command's arguments name.
type targetKind int

const (
	filesTarget targetKind = iota
	urlTarget
	processTarget
	commandTarget
)

var digits = regexp.MustCompile(`^\d+$`)

// kindOf lets a file win over a URL, pid or name of the same spelling, unless the file is
// a program: "gowhy diagnose api" is often typed in the folder where api was built.
func kindOf(args []string) targetKind {
	switch {
	case len(args) > 1 && args[0] == CommandMark:
		return commandTarget
	case len(args) != 1 || args[0] == "-":
		return filesTarget
	case IsURL(args[0]):
		return urlTarget
	case isProgram(args[0]):
		return processTarget
	}
	if _, err := os.Lstat(args[0]); err != nil && (digits.MatchString(args[0]) || len(running(args[0])) > 0) {
		return processTarget
	}
	return filesTarget
}

// IsLive reports whether the arguments name a running process, or a command to start, rather than files.
func IsLive(args []string) bool { return kindOf(args) != filesTarget }

// IsURL reports whether an argument names a pprof endpoint.
func IsURL(arg string) bool {
	_, err := os.Lstat(arg)
	return err != nil && pprofhttp.LooksLikeURL(arg)
}

// isProgram reports whether path is an ELF file.
func isProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 4)
	_, err = io.ReadFull(f, head)
	return err == nil && bytes.Equal(head, []byte("\x7fELF"))
}

// running returns the other processes that have this name, or that run the program at this path.
func running(name string) []int {
	pids, _ := pidinfo.Find("", name)
	if file, err := os.Stat(name); err == nil && name != filepath.Base(name) {
		namesakes, _ := pidinfo.Find("", filepath.Base(name))
		pids = slices.DeleteFunc(namesakes, func(pid int) bool {
			exe, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
			return !slices.Contains(pids, pid) && (err != nil || !os.SameFile(file, exe))
		})
	}
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() })
}

// FindProcess returns the one process that a pid or a name stands for.
func FindProcess(arg string) (int, error) {
	if digits.MatchString(arg) {
		pid, err := strconv.Atoi(arg)
		if err != nil || pid == 0 {
			return 0, fmt.Errorf("there is no process %s", arg)
		}
		sampler, err := pidinfo.New(pidinfo.Options{PIDs: []int{pid}, Fields: pidinfo.FieldExactCPU})
		if errors.Is(err, errors.ErrUnsupported) {
			return 0, errNeedsLinux
		} else if err != nil {
			return 0, err
		}
		return pid, sampler.Close()
	}
	const shown = 10
	switch pids := running(arg); {
	case len(pids) == 1:
		return pids[0], nil
	case len(pids) > 1:
		list := strings.Trim(fmt.Sprint(pids[:min(len(pids), shown)]), "[]")
		if len(pids) > shown {
			list += " …"
		}
		return 0, fmt.Errorf("%d processes are called %s; give one of their pids: %s", len(pids), arg, list)
	case isProgram(arg):
		return 0, fmt.Errorf("%s is a program that is not running; to start it, put -- before it", arg)
	}
	return 0, fmt.Errorf("no process is called %s", arg)
}

var errNeedsLinux = errors.New("looking at a process from outside needs Linux; give its pprof URL instead, such as localhost:6060")
