package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

// enterCgroup moves the process into a new cgroup below its own, which may use
// quota of CPU time in each period. leave moves it back and removes the cgroup.
func enterCgroup(quota time.Duration) (leave func()) {
	var undo []func() error
	unwind := func() {
		for _, step := range slices.Backward(undo) {
			if err := step(); err != nil {
				log.Print(err)
			}
		}
	}
	defer func() {
		if leave == nil {
			unwind()
		}
	}()
	set := func(dir, file, value string) {
		if err := write(dir, file, value); err != nil {
			panic(err)
		}
	}

	parent, v2 := ownCgroup()
	pid := strconv.Itoa(os.Getpid())
	dir := host.Must(os.MkdirTemp(parent, "trial-throttle-"))
	undo = append(undo, func() error { return os.Remove(dir) })
	if v2 {
		if !slices.Contains(strings.Fields(read(parent, "cgroup.subtree_control")), "cpu") {
			// A cgroup that has processes can hand a controller only to threaded children.
			set(dir, "cgroup.type", "threaded")
			set(parent, "cgroup.subtree_control", "+cpu")
			undo = append(undo, func() error { return write(parent, "cgroup.subtree_control", "-cpu") })
		}
		set(dir, "cpu.max", fmt.Sprint(quota.Microseconds(), period.Microseconds()))
	} else {
		set(dir, "cpu.cfs_quota_us", fmt.Sprint(quota.Microseconds()))
	}
	set(dir, "cgroup.procs", pid)
	undo = append(undo, func() error { return write(parent, "cgroup.procs", pid) })
	return unwind
}

// ownCgroup finds the process's folder in the hierarchy that has the cpu controller.
func ownCgroup() (dir string, v2 bool) {
	hasCPU := func(list string) bool { return slices.Contains(strings.Split(list, ","), "cpu") }
	path, v2 := "", true
	for line := range strings.Lines(read("/proc/self", "cgroup")) {
		f := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if hasCPU(f[1]) {
			path, v2 = f[2], false
			break
		} else if f[1] == "" {
			path = f[2]
		}
	}
	for line := range strings.Lines(read("/proc/self", "mountinfo")) {
		mount, super, _ := strings.Cut(line, " - ")
		m, s := strings.Fields(mount), strings.Fields(super)
		if v2 && s[0] == "cgroup2" || !v2 && s[0] == "cgroup" && hasCPU(s[len(s)-1]) {
			if below, ok := strings.CutPrefix(path, m[3]); ok {
				return filepath.Join(m[4], below), v2
			}
		}
	}
	panic("no cgroup hierarchy with the cpu controller is mounted")
}

func read(dir, file string) string {
	return string(host.Must(os.ReadFile(filepath.Join(dir, file))))
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o644)
}
