package diagnose

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// cpuCapture is a 10 s look at a process that used real seconds of CPU, of which the profile saw profiled.
func cpuCapture(t *testing.T, profiled, real float64) *capture.Capture {
	f := &profile.Function{ID: 1, Name: "main.work", Filename: "/src/main.go"}
	l := &profile.Location{ID: 1, Line: []profile.Line{{Function: f, Line: 7}}}
	p := profile.Profile{
		SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, DurationNanos: 10e9,
		Function: []*profile.Function{f}, Location: []*profile.Location{l},
		Sample: []*profile.Sample{{Location: []*profile.Location{l}, Value: []int64{int64(profiled * 1e9)}}},
	}
	var b bytes.Buffer
	if err := p.Write(&b); err != nil {
		t.Fatal(err)
	}
	c, end := capture.New("http://host:1", "--token-file", "my token's file"), epoch.Add(10*time.Second)
	c.Live, c.Start, c.End = true, epoch, end
	c.Add(capture.Part{Kind: capture.CPU, Start: epoch, End: end, Data: capture.Bytes(b.Bytes())})
	if real > 0 {
		// The last reading is after the trace, whose CPU must not count.
		err := c.AddReadings("", []capture.Reading{{Time: epoch, CPUSeconds: 50}, {Time: end, CPUSeconds: 50 + real}, {Time: end.Add(time.Second), CPUSeconds: 99}})
		if err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func run(t *testing.T, c *capture.Capture, rules ...Rule) *Report {
	t.Helper()
	e, err := Gather(t.Context(), c, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Diagnose(c, e, rules)
}

func finds(name string, findings ...Finding) Rule {
	return Rule{Name: name, Check: func(*Evidence) []Finding { return findings }}
}

func TestProfileIsHeldAgainstTheClock(t *testing.T) {
	quiet := finds("quiet")
	quiet.Wants = FullCPU
	for name, c := range map[string]struct {
		profiled, real float64
		want           string
		warns, checked bool
	}{
		"sound":           {9.5, 10, `"process_seconds":10,"profiled_seconds":9.5`, false, true},
		"poor":            {2, 10, `"process_seconds":10,"profiled_seconds":2`, true, false},
		"unknown":         {2, 0, `"process_seconds":null,"profiled_seconds":2`, false, true},
		"a proxy's clock": {9.5, 0.1, `"process_seconds":null,"profiled_seconds":9.5`, false, true},
		"idle":            {0, 0.1, `"coverage":null`, false, true},
	} {
		r := run(t, cpuCapture(t, c.profiled, c.real), quiet)
		text, err := json.Marshal(r)
		if err != nil || !strings.Contains(string(text), c.want) || (len(r.Warnings) > 0) != c.warns || (len(r.Checked) > 0) != c.checked {
			t.Errorf("%s: %v\n%s", name, err, text)
		}
	}
}

func TestLateEndStampIsNotPoorCoverage(t *testing.T) {
	c := cpuCapture(t, 4, 10)
	c.Parts[0].Seconds = 4
	if r := run(t, c); *r.CPU.WindowSeconds != 4 || *r.CPU.Coverage != 1 || len(r.Warnings) > 0 {
		t.Errorf("window %v, coverage %v", *r.CPU.WindowSeconds, *r.CPU.Coverage)
	}
}

func TestComparisonOfProfilesIsRefused(t *testing.T) {
	if _, err := Gather(t.Context(), cpuCapture(t, -1, 0), nil); err == nil || !strings.Contains(err.Error(), "negative values") {
		t.Error(err)
	}
}

func TestCutShortIsNotComplete(t *testing.T) {
	for _, cut := range []bool{false, true} {
		c := cpuCapture(t, 1, 1)
		if c.CutShort = cut; run(t, c, finds("quiet")).Complete == cut {
			t.Errorf("cut short and complete are both %v", cut)
		}
	}
}

func TestRuleWithoutEvidenceIsNotChecked(t *testing.T) {
	c := cpuCapture(t, 1, 1)
	c.Add(capture.Part{Kind: capture.Trace, Data: capture.Bytes([]byte("go 1.99 trace\x00\x00\x00events"))})
	needy := finds("needy", Finding{Severity: High})
	needy.Needs = Scheduling
	r := run(t, c, needy, finds("other", Finding{Severity: Low}))
	if len(r.NotChecked) != 1 || r.NotChecked[0] != (NotChecked{"needy", "the execution trace failed"}) || len(r.Findings) != 1 || len(r.Hot) != 1 {
		t.Errorf("%+v", r)
	}
	if s := r.Sources[slices.IndexFunc(r.Sources, func(s capture.Source) bool { return s.Name == "trace" })]; s.Status != capture.Failed || !strings.Contains(s.Reason, "Go 1.99 trace, and this gowhy reads Go 1.11 to 1.26") {
		t.Errorf("%+v", s)
	}
}

func TestCausesAbsorbSymptomsAndRankByCost(t *testing.T) {
	explains := func(rule string) func(*Finding) bool { return func(f *Finding) bool { return f.Rule == rule } }
	r := run(t, cpuCapture(t, 1, 1),
		finds("advice", Finding{Severity: Low, Explains: explains("small")}),
		finds("small", Finding{Severity: High, Weight: 0.3}),
		finds("cause", Finding{Severity: Medium, Weight: 0.1, Explains: explains("symptom"), Settle: true}),
		finds("symptom", Finding{Severity: High, Weight: 0.6, Explains: explains("cause")}),
	)
	var got []string
	for _, f := range r.Findings {
		got = append(got, f.Rule+" "+f.Severity.String()+" "+strings.Join(f.Absorbed, ""))
	}
	if want := "cause high symptom|small high |advice low "; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if want := `gowhy diagnose http://host:1 --token-file 'my token'\''s file' --duration 5m --fail-on medium`; r.Findings[0].Verify != want {
		t.Errorf("verify: %s", r.Findings[0].Verify)
	}
	if !r.Reaches(High) {
		t.Error("a high finding does not reach high")
	}
}

func TestSeverityNeedsBothShareAndCores(t *testing.T) {
	for _, c := range []struct {
		process, cost float64
		want          Severity
	}{{0.5, 0.1, High}, {0.1, 0.09, Medium}, {8, 1, Medium}, {8, 0.5, Low}, {0.02, 0.02, Low}} {
		var f Finding
		if f.Charge(&Evidence{CPU: CPU{Cores: c.process}}, c.cost); f.Severity != c.want {
			t.Errorf("%v of %v cores is %v", c.cost, c.process, f.Severity)
		}
	}
}

func TestDependencyShowsItsCaller(t *testing.T) {
	stack := stacks.Stack{{Function: "b.io/zap.Info", File: "b.io/zap@v1.0.0/log.go", Line: 3}, {Function: "main.run", File: "main.go", Line: 9}}
	r := run(t, cpuCapture(t, 1, 1), finds("r", Finding{Severity: Low, Location: At(*stack[0]), Stack: stack}))
	if c := r.Findings[0].Caller; c == nil || c.Line != 9 {
		t.Errorf("caller %+v", c)
	}
}

func TestSourceLine(t *testing.T) {
	const source = "package p\n\nfunc (s *T) Put() {\n\tgo func() { work() }()\n}\n\nfunc other() {\n\tinnocent()\n}\n"
	checkout := Checkout{"a.io/app", fstest.MapFS{
		"store/put.go": {Data: []byte(source)}, "cmd/app/put.go": {Data: []byte(source)}, "vendor/b.io/lib/put.go": {Data: []byte(source)},
	}}
	local, secret := filepath.Join(t.TempDir(), "put.go"), filepath.Join(t.TempDir(), "secret.go")
	if os.WriteFile(local, []byte(source), 0o600) != nil || os.WriteFile(secret, []byte("a\nb\nc\npassword\n"), 0o600) != nil {
		t.Fatal("cannot write the sources")
	}
	const line = "go func() { work() }()"
	for name, c := range map[string]struct {
		at   Location
		want string
	}{
		"built elsewhere":      {Location{Function: "a.io/app/store.(*T).Put.func1", File: "/ci/w/store/put.go", Line: 4}, line},
		"package main":         {Location{Function: "main.(*T).Put", File: "/ci/w/cmd/app/put.go", Line: 4}, line},
		"with -trimpath":       {Location{Function: "main.(*T).Put", File: "a.io/app/cmd/app/put.go", Line: 4}, line},
		"vendored":             {Location{Function: "b.io/lib.(*T).Put", File: "b.io/lib@v1.0.0/put.go", Line: 4}, line},
		"built here":           {Location{Function: "c.io/x.(*T).Put", File: filepath.ToSlash(local), Line: 4}, line},
		"another module's":     {Location{Function: "c.io/store.(*T).Put", File: "/ci/store/put.go", Line: 4}, ""},
		"changed since":        {Location{Function: "a.io/app/store.(*T).Put", File: "/ci/w/store/put.go", Line: 8}, ""},
		"past the end":         {Location{Function: "a.io/app/store.(*T).Put", File: "/ci/w/store/put.go", Line: 80}, ""},
		"not Go source at all": {Location{Function: "c.io/x.Put", File: filepath.ToSlash(secret), Line: 4}, ""},
	} {
		r := Report{Findings: []Finding{{Location: c.at}}}
		if r.ShowSource(checkout); r.Findings[0].Location.Source != c.want {
			t.Errorf("%s: %q", name, r.Findings[0].Location.Source)
		}
	}
}
