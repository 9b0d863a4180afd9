package survey

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// valueIn returns the words after key, on the line of a file that starts with it.
func valueIn(file, key string) []string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			return strings.Fields(rest)
		}
	}
	return nil
}

func bootTime() time.Time {
	if words := valueIn("/proc/stat", "btime "); len(words) == 1 {
		if seconds, err := strconv.ParseInt(words[0], 10, 64); err == nil {
			return time.Unix(seconds, 0)
		}
	}
	return time.Time{}
}

// readOwner keeps what it knew when a file cannot be read.
func (s *Survey) readOwner(p *Process) {
	owner, cgroup := p.User, p.Cgroup
	// The owner of /proc/PID would be cheaper to ask for, but is root for a process that has changed its user.
	if ids := valueIn(procPath(p.ID, "status"), "Uid:"); len(ids) > 1 {
		p.uid, p.User = ids[1], s.userName(ids[1])
	}
	if s.opt.Cgroups && p.State != 'Z' {
		text, _ := os.ReadFile(procPath(p.ID, "cgroup"))
		p.Cgroup = cmp.Or(cgroupIn(string(text)), p.Cgroup)
	}
	if p.ownerIn = s.n; p.User != owner || p.Cgroup != cgroup {
		p.Revision++
	}
}

func (s *Survey) userName(uid string) string {
	name, known := s.users[uid]
	if !known {
		name = strings.Clone(uid)
		if u, err := user.LookupId(uid); err == nil {
			name = u.Username
		}
		s.users[strings.Clone(uid)] = name
	}
	return name
}

func uidOf(name string) (string, error) {
	if uid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return strconv.FormatUint(uid, 10), nil
	}
	u, err := user.Lookup(name)
	if err != nil {
		return "", fmt.Errorf("there is no user %q; give a name from /etc/passwd, or a uid", name)
	}
	return u.Uid, nil
}

// cgroupIn picks one path from /proc/PID/cgroup. Under v1 there are several, and the CPU controller's
// is often just the root or a slice, so the longest of those that a service manager keeps is taken.
func cgroupIn(text string) (longest string) {
	for line := range strings.Lines(text) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(parts) == 3 && len(parts[2]) > len(longest) &&
			(parts[1] == "" || parts[1] == "name=systemd" || slices.Contains(strings.Split(parts[1], ","), "cpu")) {
			longest = parts[2]
		}
	}
	return longest
}

// OpenFiles counts a process's file descriptors; one that has just exited has none.
// It takes time in proportion before Linux 6.2.
func OpenFiles(pid int) (n int, ok bool) {
	name := procPath(pid, "fd")
	if info, err := os.Stat(name); err == nil && info.Size() > 0 {
		return int(info.Size()), true
	}
	dir, err := os.Open(name)
	if err != nil {
		return 0, errors.Is(err, fs.ErrNotExist)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	return len(names), err == nil || errors.Is(err, fs.ErrNotExist)
}
