package main

import (
	"errors"
	"fmt"
	"path/filepath"
)

// A diagnosis is one capture and what gowhy made of it.
type diagnosis struct {
	bench   bench
	program program
	file    string
	report  report
	err     error // why there is no report
}

// scoreAll prints each miss among the captures in dir, and then the tables.
func scoreAll(benches []bench, dir string, programs []program) (allPassed bool, err error) {
	diagnoses := findCaptures(benches, dir, programs)
	if len(diagnoses) == 0 {
		return false, fmt.Errorf("%s has no captures of these programs", dir)
	}
	inParallel(diagnoses, func(d *diagnosis) {
		d.report, d.err = d.bench.diagnose(d.program, d.file)
	})

	s := scoreboard{rules: newRuleTable(), leads: leadTable{}}
	allPassed = true
	for _, d := range diagnoses {
		name := filepath.Join(d.bench.route, filepath.Base(d.file))
		if miss := s.add(d); miss != "" {
			fmt.Printf("missed: %s %s\n", name, miss)
			allPassed = false
		}
		for _, problem := range s.accounts.check(d.report) {
			fmt.Printf("account: %s %s\n", name, problem)
			allPassed = false
		}
	}
	err = errors.Join(s.rules.print(benches), s.leads.print(benches))
	s.accounts.print()
	return allPassed, err
}

func findCaptures(benches []bench, dir string, programs []program) []*diagnosis {
	var found []*diagnosis
	for _, b := range benches {
		for _, p := range programs {
			files, _ := filepath.Glob(filepath.Join(dir, b.route, p.name+"@*.gowhy"))
			for _, file := range files {
				found = append(found, &diagnosis{bench: b, program: p, file: file})
			}
		}
	}
	return found
}

type scoreboard struct {
	rules    *ruleTable
	leads    leadTable
	accounts accountTally
}

// add judges a diagnosis as its suite requires and counts it. It returns what went wrong, or "" for a pass.
func (s *scoreboard) add(d *diagnosis) (miss string) {
	if d.program.suite == rulesSuite {
		v := judgeRules(d.program, d.bench.route, d.report)
		if d.err != nil {
			v = verdict{miss: d.err.Error()}
		}
		s.rules.add(d.program, d.bench.route, v)
		return v.miss
	}
	v := judgeLead(d.program.cause, d.report)
	if d.err != nil {
		v = leadVerdict{miss: d.err.Error()}
	}
	s.leads.add(d.program, d.bench.route, v)
	return v.miss
}
