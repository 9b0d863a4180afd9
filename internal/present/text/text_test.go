package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

func render(t *testing.T, r *diagnose.Report, s Style) string {
	var b strings.Builder
	if err := Diagnosis(&b, r, s); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestTextFromTheTargetStaysText(t *testing.T) {
	const evil = "x\x1b[2J\r\nHIGH\u009b\u202e\xff"
	at := findings.Location{Function: evil, File: evil, Source: evil}
	out := render(t, &diagnose.Report{
		Process:    capture.Process{Name: evil, GoVersion: evil},
		Findings:   []findings.Finding{{Severity: findings.Low, Title: evil, Location: at, Caller: &at, Evidence: []string{evil}, Verify: evil}},
		Summary:    diagnose.Summary{Hot: []diagnose.HotFunction{{Location: at}}},
		Sources:    []capture.Source{{Name: evil, Status: capture.Status(evil), Reason: evil}},
		NotChecked: []findings.NotChecked{{Reason: evil}},
		Warnings:   []string{evil},
	}, Style{})
	if !utf8.ValidString(out) || strings.Contains(out, "\nHIGH") ||
		strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("%q", out)
	}
}

func TestProseWrapsButCommandsDoNot(t *testing.T) {
	verify := "gowhy diagnose " + strings.Repeat("file ", 20) + "--fail-on low"
	r := &diagnose.Report{Checked: []string{"r"}, Findings: []findings.Finding{
		{Severity: findings.High, Evidence: []string{strings.Repeat("it takes 12 ms ", 20)}, Verify: verify},
	}}
	for line := range strings.Lines(render(t, r, Style{Width: 60})) {
		if len(line) > 61 && !strings.Contains(line, verify) || strings.HasSuffix(line, "12\n") {
			t.Errorf("badly broken: %q", line)
		}
	}
	if !strings.Contains(render(t, r, Style{Color: true}), "\x1b[1;31mHIGH\x1b[0m") {
		t.Error("no colour")
	}
}

func TestVerdictSaysWhatWasChecked(t *testing.T) {
	skipped := []findings.NotChecked{{Rule: "b", Reason: "why"}, {Rule: "c", Reason: "why"}}
	for want, r := range map[string]diagnose.Report{
		"No findings: all 1 rules were checked.":                                           {Checked: []string{"a"}},
		"No findings from the 1 of 3 rules that could be checked.\nNot checked: b, c: why": {Checked: []string{"a"}, NotChecked: skipped},
		"No verdict": {NotChecked: skipped},
	} {
		if out := render(t, &r, Style{}); !strings.Contains(out, want) {
			t.Errorf("want %q in:\n%s", want, out)
		}
	}
}
