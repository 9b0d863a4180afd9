package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

// strippedPIE are the flags of a build that gives the least help to a tool outside the process.
var strippedPIE = []string{"-buildmode", "pie", "-ldflags", "-s -w"}

// buildPrograms builds the programs for the bench's route, and checks that the servers are installed.
func (b bench) buildPrograms(programs []program) error {
	var rulePackages []string
	for _, p := range programs {
		var err error
		switch p.suite {
		case rulesSuite:
			rulePackages = append(rulePackages, p.rulePackage())
		case fieldSuite, asideSuite:
			err = b.buildFieldProgram(p)
		case serverSuite:
			_, err = p.server.path()
		}
		if err != nil {
			return err
		}
	}
	if len(rulePackages) == 0 {
		return nil
	}
	var flags []string
	if b.route == byPid {
		flags = append([]string{"-tags", "nopprof"}, strippedPIE...)
	}
	slices.Sort(rulePackages)
	return measure.Build(b.work+string(filepath.Separator), append(flags, slices.Compact(rulePackages)...)...)
}

func (p program) rulePackage() string {
	if p.folder == "" {
		return "./bench/trial/bare"
	}
	return "./" + standaloneDir + "/" + p.folder
}

// fieldBinary returns where a field program is built. A twin shares its sick program's binary,
// unless it is built with other libraries.
func (b bench) fieldBinary(p program) string {
	dir := filepath.Join(b.work, p.suite)
	if p.isUpgradedTwin() {
		dir += ".fixed"
	}
	return filepath.Join(dir, filepath.Base(p.folder))
}

func (b bench) buildFieldProgram(p program) error {
	binary := b.fieldBinary(p)
	if _, err := os.Stat(binary); err == nil {
		return nil
	}
	args := []string{"build", "-C", p.folder, "-trimpath", "-o", binary}
	if b.route == byPid {
		args = append(args, strippedPIE...)
	} else {
		args = append(args, "-tags", "pprof")
	}
	if p.isUpgradedTwin() {
		args = append(args, "-modfile", fixedModFile)
	}
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", p.name, err, out)
	}
	return nil
}
