package process

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func allowedCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("cannot learn which CPUs may be used: %w", err)
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// PinSelf confines this process to some CPUs. Commands inherit that, unless they name their own.
func PinSelf(cpus []int) error {
	// Affinity belongs to a thread, and a new one takes its creator's: go round until none is new.
	pinned := map[int]bool{}
	for before := -1; before != len(pinned); {
		before = len(pinned)
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return fmt.Errorf("cannot pin the load to its CPUs: %w", err)
		}
		for _, thread := range threads {
			tid, _ := strconv.Atoi(thread.Name())
			if err := pin(tid, cpus); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
			pinned[tid] = true
		}
	}
	return nil
}

func pin(tid int, cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinity(tid, &set); err != nil {
		return fmt.Errorf("cannot pin to the CPUs %v: %w", cpus, err)
	}
	return nil
}
