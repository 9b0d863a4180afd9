package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

// stages is the data flow, as docs/architecture.md draws it.
var stages = []string{
	"internal/safetext", "internal/units", "internal/histogram", "internal/atomicfile", "internal/secrets", "internal/version", "internal/testenv",
	"agent", "pidinfo", "internal/recording", "internal/table", "internal/monitor",
	"internal/capture", "internal/pprofbuild", "internal/fileformat", "internal/demo", "internal/collect", "internal/analyze", "internal/diagnose",
	"internal/trigger", "internal/experiment", "internal/store", "internal/present", "internal/server", "internal/cli", "cmd", "bench", "examples", "packaging", "docs",
}

func TestImportsFollowTheDataFlow(t *testing.T) {
	const module = "github.com/gowhy/gowhy/"
	stageOf := func(pkg string) int {
		return slices.IndexFunc(stages, func(s string) bool { return strings.HasPrefix(pkg+"/", module+s+"/") })
	}
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = testenv.Root(t)
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg, stage := fields[0], stageOf(fields[0])
		if stage < 0 {
			t.Errorf("%s is in no stage", pkg)
			continue
		}
		// What makes findings must see the capture and nothing else.
		sealed := stages[stage] == "internal/analyze" || stages[stage] == "internal/diagnose"
		for _, imported := range fields[1:] {
			live := slices.Contains([]string{"net", "net/http", "os/exec", module + "pidinfo", module + "internal/collect", module + "internal/demo"}, imported)
			if stageOf(imported) > stage || sealed && live {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}
