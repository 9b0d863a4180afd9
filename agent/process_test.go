package agent

import (
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/fstest"
	"time"
)

func TestClockFollowsTheCPU(t *testing.T) {
	var first, last status
	askJSON(t, "/process", &first)
	began := time.Now()
	for readClock().CPUSeconds < first.Counters.CPUSeconds+0.05 {
	}
	askJSON(t, "/process", &last)
	used := last.Counters.CPUSeconds - first.Counters.CPUSeconds
	if p := last.Process; p.PID != os.Getpid() || p.GoVersion != runtime.Version() || used < 0.05 || used > 0.1+time.Since(began).Seconds()*float64(p.CPUs) {
		t.Errorf("%+v used %v", p, used)
	}
	if c := last.Counters; runtime.GOOS == "linux" && (c.Threads < 2 || c.RSSBytes < 1e6 || c.Switches == nil) {
		t.Errorf("%+v", c)
	}
	var brief status
	if askJSON(t, "/process?brief=1", &brief); brief.Counters.QueueSeconds != nil || runtime.GOOS == "linux" && brief.Counters.Threads < 2 {
		t.Errorf("in brief: %+v", brief.Counters)
	}
}

func TestMetrics(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(123))
	runtime.GC()
	var some, all struct{ Metrics map[string]any }
	askJSON(t, "/runtime?name=/gc/gogc:percent&name=/no/such:thing", &some)
	askJSON(t, "/runtime", &all)
	if pauses, _ := all.Metrics["/sched/pauses/total/gc:seconds"].([]any); len(pauses) == 0 || len(some.Metrics) != 1 || some.Metrics["/gc/gogc:percent"] != 123.0 {
		t.Errorf("%v\n%v", some, all)
	}
}

func TestCgroups(t *testing.T) {
	const v2 = "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		files   map[string]string
		cpus    float64
		memory  uint64
		account *throttling
	}{
		"a parent is tighter": {map[string]string{
			"proc/self/cgroup": "0::/pod/app\n", "proc/self/mountinfo": v2,
			"sys/fs/cgroup/pod/app/cpu.max": "400000 100000\n", "sys/fs/cgroup/pod/app/memory.max": "max\n",
			"sys/fs/cgroup/pod/cpu.max": "50000 100000\n", "sys/fs/cgroup/pod/memory.max": "4096\n",
			"sys/fs/cgroup/pod/cpu.stat": "usage_usec 9\nnr_periods 10\nnr_throttled 4\nthrottled_usec 1500000\n",
		}, 0.5, 4096, &throttling{10, 4, 1.5}},
		"v1 in a container": {map[string]string{
			"proc/self/cgroup": "5:cpuset:/x\n4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n0::/\n",
			"proc/self/mountinfo": v2 + "31 20 0:27 /docker/1 /cg/cpu rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n" +
				"32 20 0:28 /docker/1 /cg/memory rw - cgroup cgroup rw,memory\n",
			"cg/cpu/cpu.cfs_quota_us": "200000\n", "cg/cpu/cpu.cfs_period_us": "100000\n", "cg/memory/memory.limit_in_bytes": "9223372036854771712\n",
			"cg/cpu/cpu.stat": "nr_periods 3\nnr_throttled 1\nthrottled_time 2000000000\n",
		}, 2, 0, &throttling{3, 1, 2}},
		"no limit":            {files: map[string]string{"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": v2, "sys/fs/cgroup/cpu.max": "max 100000\n"}},
		"outside a namespace": {files: map[string]string{"proc/self/cgroup": "0::/../a\n", "proc/self/mountinfo": v2, "sys/fs/cgroup/cpu.max": "1000 1000\n"}},
		"no account":          {files: map[string]string{"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": v2, "sys/fs/cgroup/cpu.max": "1000 1000\n"}, cpus: 1},
		"no proc":             {},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		var p process
		var got counters
		procfs{root: root}.fill(&p, &got)
		if a, b := got.Throttling, c.account; p.CPULimit != c.cpus || p.MemoryLimit != c.memory || (a == nil) != (b == nil) || a != nil && *a != *b || got.QueueSeconds != nil || got.IO != nil {
			t.Errorf("%s: %+v, %+v, %+v", name, p, got, a)
		}
	}
}
