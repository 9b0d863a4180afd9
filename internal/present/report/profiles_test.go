package report

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/analyze/profiles"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/evidence"
	"github.com/gowhy/gowhy/internal/pprofbuild"
	"github.com/gowhy/gowhy/internal/present/flame"
	"github.com/gowhy/gowhy/internal/present/text"
)

// A sighting is the cores that one profiler gives to each function.
type sighting map[string]float64

// watched makes the capture of a process that used so many cores, as each profiler saw it.
func watched(t *testing.T, cores float64, seen map[capture.Kind]sighting) *capture.Capture {
	const window = 10 * time.Second
	c := capture.New("made up")
	start := time.Unix(1_700_000_000, 0)
	end := start.Add(window)
	for kind, functions := range seen {
		b := pprofbuild.NewMapped()
		b.Profile.SampleType = []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}
		b.Profile.DurationNanos = int64(window)
		for function, cores := range functions {
			s, err := b.Sample([]*profile.Location{b.Location(pprofbuild.Frame{Function: function, File: "main.go", Line: 1})}, "")
			if err != nil {
				t.Fatal(err)
			}
			s.Value = []int64{int64(cores * float64(window))}
		}
		var encoded bytes.Buffer
		if err := b.Profile.Write(&encoded); err != nil {
			t.Fatal(err)
		}
		c.Add(capture.Part{Kind: kind, Source: string(kind), Start: start, End: end, Data: capture.Bytes(encoded.Bytes())})
	}
	readings := []capture.Reading{{Time: start}, {Time: end, CPUSeconds: cores * window.Seconds()}}
	if err := c.AddJSON(capture.Part{Kind: capture.Counters, Start: start, End: end}, readings); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAFindingAndItsGraphComeFromOneProfiler(t *testing.T) {
	for _, test := range []struct {
		name         string
		pprof, perf  sighting
		want         profiles.Kind
		poorCoverage bool
	}{
		{"they agree", sighting{"main.a": 1}, sighting{"main.a": 1}, profiles.CPU, false},
		{"perf sees a little more", sighting{"main.a": 0.93}, sighting{"main.a": 1}, profiles.CPU, false},
		{"perf sees much more", sighting{"main.a": 0.5}, sighting{"main.a": 1}, profiles.Perf, false},
		{"perf sees less", sighting{"main.a": 1}, sighting{"main.a": 0.5}, profiles.CPU, false},
		{"pprof blames one function too much", sighting{"main.a": 0.8, "main.b": 0.2}, sighting{"main.a": 0.4, "main.b": 0.6}, profiles.Perf, false},
		{"pprof covers enough", sighting{"main.a": 0.71}, sighting{"main.a": 0.71}, profiles.CPU, false},
		{"pprof covers too little", sighting{"main.a": 0.69}, sighting{"main.a": 0.69}, profiles.CPU, true},
		{"perf covers too little", sighting{"main.a": 0.2}, sighting{"main.a": 0.5}, profiles.Perf, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := watched(t, 1, map[capture.Kind]sighting{capture.CPU: test.pprof, capture.Perf: test.perf})
			e, err := evidence.Gather(t.Context(), c, evidence.Options{})
			if err != nil {
				t.Fatal(err)
			}
			catalog := profiles.NewCatalog([]*capture.Capture{c}, nil)
			graph, err := catalog.Select(profiles.Choice{})
			if err != nil {
				t.Fatal(err)
			}
			r := diagnose.Diagnose(c, e)
			for what, got := range map[string]string{
				"diagnosis": string(e.CPU.Used.Kind), "graph": string(graph.Kind), "link": Served(r, catalog).CPU.Entries[0].Links[0].View["kind"],
			} {
				if got != string(test.want) {
					t.Errorf("the %s is by %s, want %s", what, got, test.want)
				}
			}
			for what, warnings := range map[string][]string{"diagnosis": r.Warnings, "graph": graph.Warnings} {
				warns := slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "cover only") || strings.Contains(w, "covers only") })
				if warns != test.poorCoverage {
					t.Errorf("the %s has the warnings %q; want one on coverage: %v", what, warnings, test.poorCoverage)
				}
			}
		})
	}
}

func TestTablesAndGraphsMarkADependency(t *testing.T) {
	c := watched(t, 1, map[capture.Kind]sighting{capture.CPU: {"main.main": 0.5, "example.org/codec.Read": 0.3, "io.Copy": 0.2}})
	c.Process.Module = "example.com/app"
	p, err := profiles.NewCatalog([]*capture.Capture{c}, nil).Select(profiles.Choice{})
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := text.Profile(&table, p.Report(profiles.Question{}), text.Style{}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(table.String(), "codec.Read [dependency]") || strings.Count(table.String(), "[") != 1 {
		t.Errorf("want only codec.Read marked as a dependency in:\n%s", table.String())
	}
	var labels []string
	for _, key := range flame.NewGraph(p, flame.FileNodes).Legend {
		labels = append(labels, key.Label)
	}
	if want := []string{"your code", "dependencies", "standard library and C"}; !slices.Equal(labels, want) {
		t.Errorf("the legend is %q, want %q", labels, want)
	}
}
