package perfevent

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Period is the CPU time between samples: 499 a second, so as not to keep step with round timers.
	Period = time.Second / 499
	// maxEvents bounds the kernel memory, about 2 kB each, for one event per thread and CPU.
	maxEvents = 32768
	// maxRounds bounds the search for threads that were born while the others were attached.
	maxRounds = 4
	// inheritThread is the bit of perf_event_attr, since Linux 5.13, that leaves child processes alone.
	inheritThread = 1 << 35
)

// A Sampler samples all the threads of one process, and those that it starts later.
type Sampler struct {
	// KernelErr says why time in the kernel is not sampled; nil if it is.
	KernelErr error
	// Skipped counts the threads that are not sampled, for want of file descriptors or memory.
	Skipped int

	pid    int
	attr   unix.PerfEventAttr
	events []int
	rings  map[int]*ring // by CPU
	tally  tally
}

// Open attaches to a process, with sampling disabled. An error that wraps os.ErrPermission means that nothing may be sampled.
func Open(pid int, code Code) (*Sampler, error) {
	cpus, err := onlineCPUs()
	if err != nil {
		return nil, err
	}
	s := &Sampler{pid: pid, rings: map[int]*ring{}, tally: newTally(pid, code), attr: unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample: uint64(Period), Bits: unix.PerfBitDisabled | unix.PerfBitInherit | inheritThread | unix.PerfBitExcludeHv,
		Sample_type: unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_CALLCHAIN,
	}}
	if s.tally.arch.registers != 0 {
		s.attr.Sample_type |= unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
		s.attr.Sample_regs_user, s.attr.Sample_stack_user = s.tally.arch.registers, stackBytes
	}
	if err := s.attachAll(cpus); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// attachAll lists the threads until it finds no new one. A thread that is born meanwhile may
// have inherited its events already, and then has two sets; the tally counts only one.
func (s *Sampler) attachAll(cpus []int) error {
	seen := map[int]bool{}
	for round, news := 0, true; news && round < maxRounds; round++ {
		tids, err := threads(s.pid)
		if err != nil {
			return err
		}
		news = false
		for _, tid := range tids {
			if seen[tid] {
				continue
			}
			seen[tid], news = true, true
			switch err := s.attach(tid, allowed(tid, cpus, len(tids))); {
			case err == nil, errors.Is(err, unix.ESRCH):
			case len(s.events) > 0 && (errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)):
				s.Skipped++
			default:
				return err
			}
		}
	}
	if len(s.events) == 0 {
		return fmt.Errorf("process %d has exited", s.pid)
	}
	return nil
}

// allowed narrows the CPUs to those that a thread may run on now, where all of them would take too many events.
func allowed(tid int, cpus []int, threads int) []int {
	var set unix.CPUSet
	if threads*len(cpus) <= maxEvents/8 || unix.SchedGetaffinity(tid, &set) != nil {
		return cpus
	}
	return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return !set.IsSet(cpu) })
}

// attach opens an event for each CPU, since the kernel maps no ring for an inherited event that follows a thread everywhere.
func (s *Sampler) attach(tid int, cpus []int) error {
	if len(s.events)+len(cpus) > eventBudget() {
		return unix.EMFILE
	}
	for _, cpu := range cpus {
		fd, err := s.open(tid, cpu)
		if errors.Is(err, unix.ENODEV) {
			continue // the CPU has gone offline
		} else if err != nil {
			return os.NewSyscallError("perf_event_open", err)
		}
		s.events = append(s.events, fd)
		if r := s.rings[cpu]; r != nil {
			err = os.NewSyscallError("joining a perf ring", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd))
		} else if r, err = mapRing(fd); err == nil {
			s.rings[cpu] = r
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eventBudget leaves file descriptors for everything else that a capture opens.
func eventBudget() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return maxEvents
	}
	return int(min(limit.Cur/2, maxEvents))
}

// open opens one event. The first settles what this kernel and user allow.
func (s *Sampler) open(tid, cpu int) (int, error) {
	for {
		fd, err := unix.PerfEventOpen(&s.attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		switch first := len(s.events) == 0; {
		case first && errors.Is(err, unix.EINVAL) && s.attr.Bits&inheritThread != 0:
			s.attr.Bits &^= inheritThread
		case first && errors.Is(err, os.ErrPermission) && s.KernelErr == nil:
			s.KernelErr = err
			s.attr.Bits |= unix.PerfBitExcludeKernel | unix.PerfBitExcludeCallchainKernel
		default:
			return fd, err
		}
	}
}

// Enable switches sampling on or off.
func (s *Sampler) Enable(on bool) {
	request := uint(unix.PERF_EVENT_IOC_DISABLE)
	if on {
		request = unix.PERF_EVENT_IOC_ENABLE
	}
	for _, fd := range s.events {
		_ = unix.IoctlSetInt(fd, request, 0) // neither can fail on an open event
	}
}

// Drain counts the samples that have arrived. A ring holds most of a second of them.
func (s *Sampler) Drain() {
	for cpu, r := range s.rings {
		r.drain(func(kind uint32, body []byte) { s.tally.record(cpu, kind, body) })
	}
}

// Result returns what has been drained so far.
func (s *Sampler) Result() Result { return s.tally.result() }

// Close detaches from the process.
func (s *Sampler) Close() {
	for _, r := range s.rings {
		r.unmap()
	}
	for _, fd := range s.events {
		_ = unix.Close(fd)
	}
	s.rings, s.events = nil, nil
}

func threads(pid int) (tids []int, err error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, e := range entries {
		if tid, err := strconv.Atoi(e.Name()); err == nil {
			tids = append(tids, tid)
		}
	}
	slices.Sort(tids)
	return tids, err
}

// onlineCPUs falls back on /proc/stat, since a container may have no /sys.
func onlineCPUs() (cpus []int, err error) {
	if list, err := os.ReadFile("/sys/devices/system/cpu/online"); err == nil {
		for span := range strings.SplitSeq(strings.TrimSpace(string(list)), ",") {
			var first, last int
			if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n > 0 {
				for cpu := first; cpu <= max(first, last); cpu++ {
					cpus = append(cpus, cpu)
				}
			}
		}
		return cpus, nil
	}
	stat, err := os.ReadFile("/proc/stat")
	for line := range strings.Lines(string(stat)) {
		name, _, _ := strings.Cut(line, " ")
		if cpu, err := strconv.Atoi(strings.TrimPrefix(name, "cpu")); err == nil {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, err
}
