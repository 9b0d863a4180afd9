package pidinfo

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// A cgroupPath is where one controller keeps the files about a process.
type cgroupPath struct {
	v1   bool
	dirs []string // the process's own group, then each visible one above it
}

// locateCgroup finds a controller's folders from the texts of /proc/PID/cgroup
// and /proc/self/mountinfo.
func locateCgroup(groups, mounts, controller string) (cgroupPath, error) {
	group, v1 := groupOf(groups, controller)
	if group == "" {
		return cgroupPath{}, fmt.Errorf("the kernel has no %s controller", controller)
	}
	found := cgroupPath{v1: v1}
	for line := range strings.Lines(mounts) {
		// See proc_pid_mountinfo(5).
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(source) < 2 {
			continue
		}
		kind, options := source[0], source[len(source)-1]
		if v1 && (kind != "cgroup" || !listed(options, controller)) || !v1 && kind != "cgroup2" {
			continue
		}
		// A container mounts only its own part of the hierarchy. Of several
		// mounts, take the one that shows the most.
		dirs := groupsBelow(unescapeMount(mount[3]), unescapeMount(mount[4]), group)
		if len(dirs) > len(found.dirs) {
			found.dirs = dirs
		}
	}
	if found.dirs == nil {
		return found, fmt.Errorf("no cgroup mount shows the %s group %q; look from the host, or from inside its container", controller, group)
	}
	_, err := os.Stat(found.dirs[0])
	return found, err
}

// groupOf returns a process's group. A controller belongs to the unified
// hierarchy, whose line names none, unless a v1 hierarchy claims it.
func groupOf(groups, controller string) (group string, v1 bool) {
	for line := range strings.Lines(groups) {
		parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(parts) < 3:
		case listed(parts[1], controller):
			return parts[2], true
		case parts[1] == "":
			group = parts[2]
		}
	}
	return group, false
}

// groupsBelow returns the folders from group up to root, which is mounted at
// mountPoint, or nil if group is not within root.
func groupsBelow(root, mountPoint, group string) []string {
	rest, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(root, "/")+"/")
	names := strings.FieldsFunc(rest, func(r rune) bool { return r == '/' })
	// A group outside our cgroup namespace is shown as "/../name".
	if !ok || slices.Contains(names, "..") {
		return nil
	}
	dirs := []string{mountPoint}
	for _, name := range names {
		dirs = append(dirs, path.Join(dirs[len(dirs)-1], name))
	}
	slices.Reverse(dirs)
	return dirs
}

func listed(commaList, name string) bool {
	return slices.Contains(strings.Split(commaList, ","), name)
}

func unescapeMount(s string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(s)
}
