package demo

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cpuThrottling shows starvation, which unlike a quota takes no privilege to set up. All of it stays on one CPU.
func cpuThrottling(fixed bool) error {
	if err := keepToOneCPU(); err != nil {
		return err
	}
	niceness := 0
	if fixed {
		niceness = 19
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the neighbours die with this thread
		var err error
		for range 5 {
			err = errors.Join(err, startNeighbour(niceness))
		}
		started <- err
		select {}
	}()
	every(20*time.Millisecond, func() { result.Add(digest(1, 4_000_000)) })
	return <-started
}

func startNeighbour(niceness int) error {
	cmd := exec.Command("sh", "-c", "while :; do :; done")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	if niceness == 0 {
		return nil
	}
	return unix.Setpriority(unix.PRIO_PROCESS, cmd.Process.Pid, niceness)
}

func keepToOneCPU() error {
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		tid, _ := strconv.Atoi(thread.Name())
		err = errors.Join(err, unix.SchedSetaffinity(tid, &one))
	}
	return err
}
