package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

// table is the part of gowhy profile's JSON contract that these tests read.
type table struct {
	Schema    int
	Unit      string
	Total     int64
	Functions []struct {
		Name      string
		Flat, Cum int64
	}
	Warnings []string
}

func outputOf(t *testing.T, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, stderr.String())
	}
	return string(out)
}

func profileOf(t *testing.T, args ...string) (p table) {
	t.Helper()
	if err := json.Unmarshal([]byte(outputOf(t, append([]string{"gowhy", "profile", "--json"}, args...)...)), &p); err != nil || p.Schema != 1 {
		t.Fatalf("%v: schema %d, %v", args, p.Schema, err)
	}
	return p
}

// referenceOf returns the last column of a file's row in the corpus's list of sources.
func referenceOf(t *testing.T, file string) string {
	t.Helper()
	sources, err := os.ReadFile(testenv.Corpus(t, "SOURCES.md")[0])
	row := regexp.MustCompile(`(?m)^\| \S+/` + regexp.QuoteMeta(filepath.Base(file)) + ` \|.*\| (.*) \|$`).FindSubmatch(sources)
	if err != nil || row == nil {
		t.Fatalf("%s has no reference value (%v)", file, err)
	}
	return string(row[1])
}

// beyondReference is the weight that a file has and its reference value leaves out.
var beyondReference = map[string]int64{
	// stackcollapse-perf.pl drops a last sample that no blank line follows. Where inferno's
	// expected file is in the corpus, it keeps that sample too, and the test holds us to it.
	"cpp-stacks-std-function.txt":     3306084,
	"go-stacks.txt":                   250000,
	"java-inline.txt":                 10101010,
	"perf-dd-stacks-01.txt":           10101010,
	"perf-iperf-stacks-pidtid-01.txt": 1,
	"perf-java-stacks-01.txt":         1,
	"perf-numa-stacks-01.txt":         1,
	// It also drops samples that are printed on one line, which these two are.
	"single-line-stacks.txt": 2,
	// One line ends in a frame whose name is a space. The reference passes over it; its count goes to the caller.
	"vertx.txt": 3,
}

func TestCorpusTotals(t *testing.T) {
	t.Parallel()
	figure := regexp.MustCompile(`(?:total|weight) (\d+)|(\d+) goroutine headers`)
	for _, folder := range []string{"pprof", "folded", "perf-script", "goroutines"} {
		for _, file := range testenv.Corpus(t, folder+"/*") {
			m := figure.FindStringSubmatch(referenceOf(t, file))
			want, _ := strconv.ParseInt(m[1]+m[2], 10, 64)
			p := profileOf(t, file, "--top", "1")
			if want += beyondReference[filepath.Base(file)]; p.Total != want {
				t.Errorf("%s: the total is %d, want %d", file, p.Total, want)
			}
			if skipped := strings.Contains(fmt.Sprint(p.Warnings), "could not be read"); skipped != strings.Contains(file, "invalids") {
				t.Errorf("%s: warnings %q", file, p.Warnings)
			}
		}
	}
}

// The folders spell names in their own ways, so stacks are compared by their weights alone.
func TestPerfScriptFoldsAsInfernoDoes(t *testing.T) {
	t.Parallel()
	weights := func(folded string) (list []string) {
		for line := range strings.Lines(folded) {
			list = append(list, strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
		}
		slices.Sort(list)
		return list
	}
	for _, expected := range testenv.Corpus(t, "perf-script/*-collapsed.txt") {
		text, err := os.ReadFile(expected)
		if err != nil {
			t.Fatal(err)
		}
		got := weights(outputOf(t, "gowhy", "flame", strings.Replace(expected, "-collapsed", "", 1), "-o", "-", "--format", "folded"))
		if want := weights(string(text)); !slices.Equal(got, want) {
			t.Errorf("%s: weights %v, want %v", expected, got, want)
		}
	}
}

var (
	pprofTotal = regexp.MustCompile(`of (\d+)\w* total`)
	pprofRow   = regexp.MustCompile(`(?m)^ *(-?\d+)\w* +\S+% +\S+% +(-?\d+)\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$`)
)

// pprofTop returns the total and each function's flat and cum, as go tool pprof has them.
func pprofTop(t *testing.T, unit, file string) (total int64, rows map[string][2]int64) {
	t.Helper()
	text := outputOf(t, "go", "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0", "-unit="+unit, file)
	total, _ = strconv.ParseInt(pprofTotal.FindStringSubmatch(text)[1], 10, 64)
	rows = map[string][2]int64{}
	for _, m := range pprofRow.FindAllStringSubmatch(text, -1) {
		flat, _ := strconv.ParseInt(m[1], 10, 64)
		cum, _ := strconv.ParseInt(m[2], 10, 64)
		rows[m[3]] = [2]int64{flat, cum}
	}
	return total, rows
}

func TestTablesAndExportsAgreeWithPprof(t *testing.T) {
	t.Parallel()
	corpus := func(name string) string { return testenv.Corpus(t, name)[0] }
	agree := func(p table, file string) {
		t.Helper()
		total, rows := pprofTop(t, p.Unit, file)
		if total != p.Total || len(rows) != len(p.Functions) {
			t.Errorf("%s: pprof has %d in %d functions, and we have %d in %d", file, total, len(rows), p.Total, len(p.Functions))
		}
		for _, f := range p.Functions {
			if rows[f.Name] != [2]int64{f.Flat, f.Cum} {
				t.Errorf("%s: pprof has %v for %+v", file, rows[f.Name], f)
			}
		}
	}
	for _, name := range []string{"pprof/parca-profile1.pb.gz", "pprof/parca-alloc_objects.pb.gz"} {
		agree(profileOf(t, corpus(name)), corpus(name))
	}
	exported := filepath.Join(t.TempDir(), "out.pprof")
	for _, args := range [][]string{
		{corpus("pprof/sample.cpu"), corpus("pprof/parca-profile1.pb.gz"), "--ignore", "math"},
		{corpus("folded/recursion.txt")},
		{corpus("goroutines/waitsince.txt")},
		{corpus("trace/go1.21-fgprof.trace"), "--kind", "sync"},
	} {
		outputOf(t, append([]string{"gowhy", "flame", "-o", exported}, args...)...)
		agree(profileOf(t, args...), exported)
	}

	// pprof has the thread's name as a label, where we make a root of it.
	perf := corpus("perf-script/perf-dd-stacks-01.txt")
	outputOf(t, "gowhy", "flame", perf, "-o", exported)
	if total, _ := pprofTop(t, "ns", exported); total != profileOf(t, perf).Total {
		t.Errorf("perf script's total is %d in pprof", total)
	}
	// As after -diff_base, the total is the base's and the rows are changes.
	outputOf(t, "gowhy", "flame", corpus("folded/simple.txt"), "--base", corpus("folded/recursion.txt"), "-o", exported)
	if total, rows := pprofTop(t, "count", exported); total != 10 || rows["a"][1] != 14-9 {
		t.Errorf("the comparison has the total %d and the rows %v in pprof", total, rows)
	}
}

func TestCallGraphOpensInGraphviz(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stacks, graph := filepath.Join(dir, "stacks"), filepath.Join(dir, "calls.dot")
	if err := os.WriteFile(stacks, []byte("main;a\"];<b>&lt\\N\\;\xff\x1b 3\nmain;plain 1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	outputOf(t, "gowhy", "profile", stacks, "-o", graph)
	svg := outputOf(t, testenv.Program(t, "dot"), "-Tsvg", graph)
	if strings.Count(svg, `class="edge"`) != 4 || !strings.Contains(svg, `>&lt;b&gt;&amp;lt\N\</text>`) {
		t.Error(svg)
	}
}

func TestLiveReplicas(t *testing.T) {
	t.Parallel()
	cpu, err := os.ReadFile(testenv.Corpus(t, "pprof/sample.cpu")[0])
	if err != nil {
		t.Fatal(err)
	}
	replica := func() string {
		mux := http.NewServeMux()
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(cpu) })
		mux.HandleFunc("/debug/pprof/trace", func(http.ResponseWriter, *http.Request) { t.Error("a trace was taken for a CPU profile") })
		s := httptest.NewServer(mux)
		t.Cleanup(s.Close)
		return s.URL
	}
	a, b, gone := replica(), replica(), httptest.NewServer(http.NotFoundHandler())
	defer gone.Close()
	p := profileOf(t, a, b, gone.URL, "--duration", "1", "--pprof-only")
	if p.Total != 2*1760e6 || !strings.Contains(fmt.Sprint(p.Warnings), gone.URL) {
		t.Errorf("total %d, warnings %q", p.Total, p.Warnings)
	}
	if p := profileOf(t, a, "--kind", "goroutine", "--pprof-only", "--focus", "TestLiveReplicas$"); p.Total != 1 {
		t.Errorf("%d goroutines run this test", p.Total)
	}

	svg := filepath.Join(t.TempDir(), "torch.svg")
	outputOf(t, "gowhy", "flame", "-u", a, "-t", "1", "-f", svg, "--pprof-only")
	if text, _ := os.ReadFile(svg); !strings.Contains(string(text), "<title>main.busyLoop (1.76 s") {
		t.Errorf("go-torch's flags gave %.500s", text)
	}
}
