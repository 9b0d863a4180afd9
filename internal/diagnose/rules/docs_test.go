package rules

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

var update = flag.Bool("update", false, "write docs/rules.md")

func TestDocsAreGenerated(t *testing.T) {
	var page strings.Builder
	page.WriteString("<!-- Generated from the rules by: go test ./internal/diagnose/rules -run Docs -update -->\n\n# Rules\n\n")
	page.WriteString("`gowhy demo RULE` shows each on a sick program. [Diagnosing](diagnosing.md#findings) explains severities.\n\n")
	page.WriteString("| Rule | Finds | Points at |\n| --- | --- | --- |\n")
	for _, r := range All {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s) | %s | %s |\n", r.Name, r.Finds, r.PointsAt)
	}
	for _, r := range All {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", r.Name, r.Doc)
	}
	file := filepath.Join(testenv.Root(t), "docs", "rules.md")
	if *update {
		if err := os.WriteFile(file, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, _ := os.ReadFile(file); strings.ReplaceAll(string(have), "\r\n", "\n") != page.String() {
		t.Error("docs/rules.md is out of date; run this test with -update")
	}
}
