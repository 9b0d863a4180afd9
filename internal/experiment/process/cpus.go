package process

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ParseCPUs reads a list such as 0-3,6, of CPUs that this process may run on.
func ParseCPUs(text string) ([]int, error) {
	allowed, err := allowedCPUs()
	if err != nil {
		return nil, err
	}
	var cpus []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(from)
		last, err2 := strconv.Atoi(to)
		if err1 != nil || err2 != nil || last < first {
			return nil, errors.New("write CPU numbers and ranges, such as 0-3,6")
		}
		for cpu := first; cpu <= last; cpu++ {
			if !slices.Contains(allowed, cpu) {
				return nil, fmt.Errorf("there is no CPU %d among those that gowhy may use, %v", cpu, allowed)
			}
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// OtherCPUs returns the CPUs that this process may run on, but for those taken.
func OtherCPUs(taken []int) ([]int, error) {
	cpus, err := allowedCPUs()
	if cpus = slices.DeleteFunc(cpus, func(cpu int) bool { return slices.Contains(taken, cpu) }); err == nil && len(cpus) == 0 {
		err = errors.New("--load-cpus leaves no CPU for the command; name those that they share with --cpus")
	}
	return cpus, err
}
