package main

import (
	"fmt"
	"math"
)

// What gowhy promises of a CPU account, as shares of its total.
const (
	maxSumError  = 0.02
	maxRemainder = 0.10
	// Up to this coverage, the time that the profile missed may itself fill the remainder.
	minCoverage = 0.90
)

// An accountTally counts the CPU accounts that were checked, and those that passed.
type accountTally struct {
	accounts, addUp         int
	covered, smallRemainder int
}

// check counts the report's CPU account, if it has one, and returns what is wrong with it.
func (t *accountTally) check(r report) (problems []string) {
	cpu := r.Costs.CPU
	if cpu == nil {
		return nil
	}
	sum := 0.0
	for _, e := range cpu.Entries {
		sum += e.Amount
	}
	t.accounts++
	if math.Abs(sum-cpu.Total) <= maxSumError*cpu.Total {
		t.addUp++
	} else {
		problems = append(problems, fmt.Sprintf("the entries add up to %.3f of %.3f cores", sum, cpu.Total))
	}

	coverage := r.CPU.Coverage
	if coverage <= minCoverage || len(cpu.Entries) == 0 || cpu.Total == 0 {
		return problems
	}
	t.covered++
	remainder := cpu.Entries[len(cpu.Entries)-1].Amount / cpu.Total
	if remainder < maxRemainder {
		t.smallRemainder++
	} else {
		problems = append(problems, fmt.Sprintf("the remainder is %.0f%% of %.3f cores, at %.0f%% coverage", 100*remainder, cpu.Total, 100*coverage))
	}
	return problems
}

func (t *accountTally) print() {
	if t.accounts == 0 {
		fmt.Println("\nNo report has a CPU account.")
		return
	}
	fmt.Printf("\nCPU accounts that add up within %.0f%%: %d/%d\n", 100*maxSumError, t.addUp, t.accounts)
	fmt.Printf("With a remainder under %.0f%%, where coverage is over %.0f%%: %d/%d\n", 100*maxRemainder, 100*minCoverage, t.smallRemainder, t.covered)
}
