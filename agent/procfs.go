package agent

// Package pidinfo reads the same files about any process, but is not of the standard library.

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A procfs reads what Linux says about this process, below the root of the file system.
type procfs struct {
	root  fs.FS
	brief bool // the threads are only counted
}

// text returns a file's content, or "" if it cannot be read.
func (p procfs) text(name ...string) string {
	b, _ := fs.ReadFile(p.root, strings.TrimPrefix(path.Join(name...), "/"))
	return string(b)
}

// word returns the number at one position in a text.
func word(text string, i int) (uint64, bool) {
	words := strings.Fields(text)
	if i < 0 || i >= len(words) {
		return 0, false
	}
	n, err := strconv.ParseUint(words[i], 10, 64)
	return n, err == nil
}

// after returns the number that follows a key.
func after(text, key string) (uint64, bool) {
	if i := slices.Index(strings.Fields(text), key); i >= 0 {
		return word(text, i+1)
	}
	return 0, false
}

func (p procfs) fill(about *process, c *counters) {
	about.BootID = strings.TrimSpace(p.text("proc/sys/kernel/random/boot_id"))
	pages, _ := word(p.text("proc/self/statm"), 1)
	c.RSSBytes = pages * uint64(os.Getpagesize())

	var io ioCounts
	text, known := p.text("proc/self/io"), true
	for key, count := range map[string]*uint64{"syscr:": &io.Reads, "rchar:": &io.ReadBytes, "syscw:": &io.Writes, "wchar:": &io.WriteBytes} {
		n, ok := after(text, key)
		*count, known = n, known && ok
	}
	if known {
		c.IO = &io
	}

	threads, _ := after(p.text("proc/self/status"), "Threads:")
	if c.Threads = int(threads); !p.brief {
		c.QueueSeconds = p.queueSeconds()
	}

	groups, mounts := p.text("proc/self/cgroup"), p.text("proc/self/mountinfo")
	about.CPULimit, c.Throttling = p.cpuQuota(cgroupDirs(groups, mounts, "cpu"))
	about.MemoryLimit = p.memoryLimit(cgroupDirs(groups, mounts, "memory"))
}

// queueSeconds sums the threads' waits for a CPU. The kernel counts them by thread only, so those of a thread that has ended are lost.
func (p procfs) queueSeconds() *float64 {
	threads, _ := fs.ReadDir(p.root, "proc/self/task")
	var ran, waited uint64
	for _, t := range threads {
		times := p.text("proc/self/task", t.Name(), "schedstat")
		running, _ := word(times, 0)
		waiting, _ := word(times, 1)
		ran, waited = ran+running, waited+waiting
	}
	if ran == 0 { // a kernel that does not count writes zeros
		return nil
	}
	return new(float64(waited) / 1e9)
}

// cpuQuota returns the tightest quota of these cgroups, in CPUs, and that group's account. Only
// one of the files of cgroup v1 and v2 exists, and "max" and "-1", for no limit, are no numbers.
func (p procfs) cpuQuota(dirs []string) (cpus float64, account *throttling) {
	for _, dir := range dirs {
		limit := p.text(dir, "cpu.max") + p.text(dir, "cpu.cfs_quota_us") + " " + p.text(dir, "cpu.cfs_period_us")
		quota, limited := word(limit, 0)
		period, _ := word(limit, 1)
		if !limited || period == 0 || cpus > 0 && float64(quota)/float64(period) >= cpus {
			continue
		}
		cpus, account = float64(quota)/float64(period), nil
		stat := p.text(dir, "cpu.stat")
		if periods, ok := after(stat, "nr_periods"); ok {
			throttled, _ := after(stat, "nr_throttled")
			micros, _ := after(stat, "throttled_usec")
			nanos, _ := after(stat, "throttled_time")
			account = &throttling{periods, throttled, float64(micros)/1e6 + float64(nanos)/1e9}
		}
	}
	return cpus, account
}

func (p procfs) memoryLimit(dirs []string) (tightest uint64) {
	const none = 1 << 62 // cgroup v1 writes a number just under 2⁶³
	for _, dir := range dirs {
		if n, ok := word(p.text(dir, "memory.max")+p.text(dir, "memory.limit_in_bytes"), 0); ok && n < none && (tightest == 0 || n < tightest) {
			tightest = n
		}
	}
	return tightest
}

// cgroupDirs returns the folders of the process's group under a controller, and of the mounted groups above it.
func cgroupDirs(groups, mounts, controller string) (dirs []string) {
	has := func(list string) bool { return slices.Contains(strings.Split(list, ","), controller) }
	group, kind := "", "cgroup2"
	for line := range strings.Lines(groups) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 && has(f[1]) {
			group, kind = f[2], "cgroup"
			break
		} else if len(f) == 3 && f[1] == "" {
			group = f[2]
		}
	}
	if group == "" || slices.Contains(strings.Split(group, "/"), "..") { // outside the cgroup namespace
		return nil
	}
	unescape := strings.NewReplacer(`\040`, " ", `\134`, `\`).Replace
	for line := range strings.Lines(mounts) {
		f := strings.Fields(line)
		dash := slices.Index(f, "-")
		if dash < 5 || len(f) < dash+3 || f[dash+1] != kind || kind == "cgroup" && !has(f[len(f)-1]) {
			continue
		}
		// A container's mount shows only the part of the hierarchy from its root down.
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(unescape(f[3]), "/")+"/")
		var found []string
		for below = path.Clean("/" + below); inside; below, inside = path.Dir(below), below != "/" {
			found = append(found, path.Join(unescape(f[4]), below))
		}
		if len(found) > len(dirs) {
			dirs = found
		}
	}
	return dirs
}
