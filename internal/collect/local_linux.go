package collect

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/pidinfo"
)

// kernelClock reads a process on this machine.
type kernelClock struct {
	sampler *pidinfo.Sampler
	pid     int
}

func (v *visit) localClock() (clock, error) {
	peer, ok := v.client.Peer()
	if !ok || !isOwnAddress(peer.Addr()) {
		return nil, errors.New("the server is on another machine")
	}
	p := v.firstProfile(everySnapshot...)
	if p == nil {
		return nil, errors.New("no profile arrived to identify the process by")
	}
	pid, err := findServer("/proc", peer, p.Mapping)
	if err != nil {
		return nil, err
	}
	sampler, err := pidinfo.New(pidinfo.Options{PIDs: []int{pid}, Fields: pidinfo.FieldExactCPU | pidinfo.FieldIO})
	if err != nil {
		return nil, err
	}
	sample, err := sampler.Sample()
	if err != nil {
		_ = sampler.Close()
		return nil, err
	}
	v.capture.Process = describe(sample.Processes[0])
	return &kernelClock{sampler, pid}, nil
}

// describe gathers what identifies a process. It leaves out the command line, which may hold secrets.
func describe(proc *pidinfo.Process) capture.Process {
	p := capture.Process{Name: proc.Name, PID: proc.ID}
	exe := fmt.Sprintf("/proc/%d/exe", proc.ID)
	if path, err := os.Readlink(exe); err == nil {
		p.Name = filepath.Base(strings.TrimSuffix(path, " (deleted)"))
	}
	p.Host, _ = os.Hostname()
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		p.BootID = strings.TrimSpace(string(id))
	}
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil {
		p.Started = time.Now().Add(proc.Started - time.Duration(uptime.Nano())).Round(10 * time.Millisecond)
	}
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(proc.ID, &allowed) == nil {
		p.CPUs = allowed.Count()
	}
	if info, err := buildinfo.ReadFile(exe); err == nil {
		p.GoVersion, p.Module = info.GoVersion, info.Main.Path
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				p.Revision = s.Value
			}
		}
	}
	return p
}

func (c *kernelClock) read(context.Context) (capture.Reading, error) {
	sample, err := c.sampler.Sample()
	if err != nil || len(sample.Processes) == 0 || sample.Processes[0].State == 'Z' {
		return capture.Reading{}, fmt.Errorf("process %d has exited", c.pid)
	}
	p := sample.Processes[0]
	r := capture.Reading{Time: sample.Time, CPUSeconds: p.Total.CPU.Seconds(), Threads: p.NumThreads, RSSBytes: int64(p.RSS)}
	if p.Known.Has(pidinfo.FieldIO) {
		r.IO = &capture.IO{Reads: p.IO.ReadCalls, ReadBytes: p.IO.Read, Writes: p.IO.WriteCalls, WriteBytes: p.IO.Written}
	}
	return r, nil
}

func (c *kernelClock) source() string { return fmt.Sprintf("the kernel's clock of pid %d", c.pid) }
func (c *kernelClock) close()         { _ = c.sampler.Close() }
