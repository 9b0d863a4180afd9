package pidinfo

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// snapshot copies this kernel's files, so that two parsers see the same bytes.
func snapshot(t *testing.T, patterns ...string) (string, procfs.FS) {
	f := newFixture(t)
	for _, pattern := range patterns {
		names, err := filepath.Glob("/proc/" + pattern)
		check(t, err)
		for _, name := range names {
			if text, err := os.ReadFile(name); err == nil {
				f.write(strings.TrimPrefix(name, "/proc/"), string(text))
			}
		}
	}
	oracle, err := procfs.NewFS(f.root)
	check(t, err)
	return f.root, oracle
}

func TestProcessAgreesWithProcfs(t *testing.T) {
	h := startHelper(t, "an argument", "", "-x")
	h.do("name a) R 1 (b")
	h.do("burn 2 30")
	pid := strconv.Itoa(h.pid)
	var patterns []string
	for _, name := range []string{"stat", "status", "schedstat", "cmdline", "io", "smaps_rollup"} {
		patterns = append(patterns, pid+"/"+name, pid+"/task/*/"+name)
	}
	root, oracle := snapshot(t, patterns...)
	got := watch(t, Options{Root: root, Threads: true, Fields: math.MaxUint64})().find(h.pid)

	sameStat := func(got *Task, proc procfs.Proc) procfs.ProcStat {
		want, err := proc.Stat()
		check(t, err)
		equal(t, "name", got.Name, want.Comm)
		equal(t, "priority", got.Priority, want.Priority)
		equal(t, "start", got.Started, ticks(int(want.Starttime)))
		equal(t, "faults", [2]uint64{got.MinorFaults, got.MajorFaults}, [2]uint64{uint64(want.MinFlt), uint64(want.MajFlt)})
		if io, err := proc.IO(); err == nil {
			equal(t, "I/O", got.IO, IO{
				Read: io.RChar, Written: io.WChar, ReadCalls: io.SyscR, WriteCalls: io.SyscW,
				StorageRead: io.ReadBytes, StorageWritten: io.WriteBytes,
			})
		}
		return want
	}
	proc, err := oracle.Proc(h.pid)
	check(t, err)
	want := sameStat(&got.Task, proc)
	equal(t, "state", string(got.State), want.State)
	equal(t, "parent", got.PPID, want.PPID)
	equal(t, "threads", got.NumThreads, want.NumThreads)
	equal(t, "RSS", got.RSS, uint64(want.ResidentMemory()))
	equal(t, "user", got.Total.User.Round(tick), ticks(int(want.UTime)))
	equal(t, "system", got.Total.System.Round(tick), ticks(int(want.STime)))
	if args, err := proc.CmdLine(); err != nil || !slices.Equal(got.Args, args) {
		t.Errorf("args = %q, want %q (%v)", got.Args, args, err)
	}
	rollup, err := proc.ProcSMapsRollup()
	check(t, err)
	equal(t, "PSS", got.PSS, rollup.Pss)

	var switches uint64
	for _, thread := range got.Threads {
		proc, err := oracle.Thread(h.pid, thread.ID)
		check(t, err)
		sameStat(&thread, proc)
		status, err := proc.NewStatus()
		check(t, err)
		equal(t, "voluntary switches", thread.VoluntarySwitches, status.VoluntaryCtxtSwitches)
		equal(t, "involuntary switches", thread.InvoluntarySwitches, status.NonVoluntaryCtxtSwitches)
		switches += status.VoluntaryCtxtSwitches
		if sched, err := proc.Schedstat(); err == nil {
			equal(t, "CPU", thread.Total.CPU, time.Duration(sched.RunningNanoseconds))
			equal(t, "wait", thread.Total.RunQueueWait, time.Duration(sched.WaitingNanoseconds))
		}
	}
	if got.VoluntarySwitches != switches || switches == 0 {
		t.Errorf("the process switched %d times, its threads %d", got.VoluntarySwitches, switches)
	}
}

func TestSystemAgreesWithProcfs(t *testing.T) {
	root, oracle := snapshot(t, "stat", "meminfo", "loadavg", "pressure/*")
	got := watch(t, Options{Root: root, System: true})().System

	stat, err := oracle.Stat()
	check(t, err)
	equal(t, "processors", len(got.Processors), len(stat.CPU))
	for _, cpu := range got.Processors {
		w := stat.CPU[int64(cpu.ID)]
		for i, want := range []float64{w.User, w.Nice, w.System, w.Idle, w.Iowait, w.IRQ, w.SoftIRQ, w.Steal} {
			equal(t, "time in state", *cpu.Total.states()[i], ticks(int(math.Round(want*100))))
		}
	}
	m, err := oracle.Meminfo()
	check(t, err)
	equal(t, "memory",
		[...]uint64{got.MemoryTotal, got.MemoryFree, got.MemoryAvailable, got.MemoryCached, got.SwapTotal, got.SwapFree},
		[...]uint64{*m.MemTotalBytes, *m.MemFreeBytes, *m.MemAvailableBytes, *m.CachedBytes + *m.BuffersBytes, *m.SwapTotalBytes, *m.SwapFreeBytes})
	load, err := oracle.LoadAvg()
	check(t, err)
	equal(t, "load", procfs.LoadAvg{Load1: got.Load1, Load5: got.Load5, Load15: got.Load15}, *load)
	io, err := oracle.PSIStatsForResource("io")
	equal(t, "pressure known", got.Known.Has(FieldIOPressure), err == nil)
	if err == nil {
		equal(t, "pressure", got.IOPressure, Pressure{io.Some.Avg10, io.Full.Avg10})
	}
}
