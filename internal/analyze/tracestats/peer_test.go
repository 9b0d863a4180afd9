package tracestats

import (
	"bufio"
	"encoding/json"
	"html"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/testenv"
)

// standardTool builds go tool trace with one line added. As released in Go 1.26, it counts a background mark worker
// twice from its second run on, and takes it away once, so that P stays lost to the GC for the rest of the trace.
// On go1.26-gentrace, whose GC marks for 13 of 245 ms, it so gives a utilisation of 49% over 48 ms, for a true 93%.
func standardTool(t *testing.T) string {
	t.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	dir, source := t.TempDir(), filepath.Join(strings.TrimSpace(string(root)), "src", "internal", "trace", "gc.go")
	const stop = "// Stopped running while doing GC things."
	mended := strings.Replace(string(contents(t, source)), stop, "delete(bgMark, g)", 1)
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{source: filepath.Join(dir, "gc.go")}})
	for name, content := range map[string][]byte{"gc.go": []byte(mended), "overlay.json": overlay} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	tool := filepath.Join(dir, "trace.exe")
	if out, err := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", tool, "cmd/trace").CombinedOutput(); err != nil {
		testenv.Need(t, false, "a Go toolchain whose cmd/trace builds: "+string(out))
	}
	return tool
}

// standardViewer starts the tool on a file, and returns a way to get its pages.
func standardViewer(t *testing.T, tool, file string) (get func(path string) string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tool, "-http=127.0.0.1:0", file)
	cmd.Env = append(os.Environ(), "BROWSER="+testenv.Program(t, "true"))
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	var address string
	for lines := bufio.NewScanner(log); address == ""; _, address, _ = strings.Cut(lines.Text(), "listening on ") {
		if !lines.Scan() {
			t.Fatal("go tool trace ended without listening")
		}
	}
	return func(path string) string {
		response, err := http.Get(address + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(path, response.Status, err)
		}
		return string(body)
	}
}

// tableRows returns the rows of every table on a page that has headings, each cell under its own.
func tableRows(page string) (rows []map[string]string) {
	for _, table := range strings.Split(page, "<table")[1:] {
		var headings []string
		for row := range strings.SplitSeq(table, "<tr") {
			for _, cell := range strings.Split(row, "<th")[1:] {
				headings = append(headings, cellText(cell))
			}
			cells := map[string]string{}
			for i, cell := range strings.Split(row, "<td")[1:] {
				if i < len(headings) {
					cells[headings[i]] = cellText(cell)
				}
			}
			if len(cells) > 0 {
				rows = append(rows, cells)
			}
		}
	}
	return rows
}

// cellText returns the first text after the tags that open a cell.
func cellText(cell string) string {
	for piece := range strings.SplitSeq(cell, "<") {
		if _, text, _ := strings.Cut(piece, ">"); strings.TrimSpace(text) != "" {
			return html.UnescapeString(strings.TrimSpace(text))
		}
		if strings.HasPrefix(piece, "/t") {
			break
		}
	}
	return ""
}

// columns returns a breakdown under the standard tool's headings.
func columns(b Breakdown) map[string]time.Duration {
	all := map[string]time.Duration{
		"Total": b.Total, "Execution time": b.Execution, "Sched wait time": b.SchedWait, "Unknown time": b.Unknown,
		"Syscall execution time": b.Syscall, "Block time (syscall)": b.SyscallBlocked,
	}
	for reason, d := range b.Blocked {
		if reason == "since before the trace" || reason == "no reason given" {
			reason = ""
		}
		all["Block time ("+reason+")"] += d
	}
	for name, d := range b.Ranges {
		all[name] = d
	}
	return all
}

func TestAgreesWithGoToolTrace(t *testing.T) {
	tool := standardTool(t)
	for _, name := range []string{"go1.26-gentrace", "go1.25-test-encoding-json", "go1.19-test-encoding-json"} {
		t.Run(name, func(t *testing.T) {
			file := testenv.Corpus(t, "trace/"+name+".trace")[0]
			get := standardViewer(t, tool, file)
			compareGoroutines(t, mustRead(t, contents(t, file), Options{}), get)
			// The old format first tells GOMAXPROCS within a pause. The standard tool misses the
			// start of that one, counts from -1 after it, and so never sees a stopped world.
			if !strings.HasPrefix(name, "go1.19") {
				compareCurves(t, contents(t, file), get)
			}
		})
	}
}

func near(got, want time.Duration) bool { return (got - want).Abs() <= want/1000+time.Microsecond }

func compareGoroutines(t *testing.T, st *Stats, get func(string) string) {
	var goroutines, cells int64
	for _, row := range tableRows(get("/goroutines")) {
		name := row["Start location"]
		count, _ := strconv.ParseInt(row["Count"], 10, 64)
		execution, _ := time.ParseDuration(row["Total execution time"])
		goroutines += count
		g := st.Group(name)
		switch name {
		case "sync.(*WaitGroup).Go.func1":
			continue // gowhy groups these by the function that was passed
		case "(Inactive, no stack trace sampled)":
			g, name = st.Group("(no stack seen)"), ""
		}
		if g == nil || g.Count != count || !near(g.Execution, execution) {
			t.Errorf("%s: want %d goroutines that ran for %v, got %+v", name, count, execution, g)
			continue
		}
		ours, sums := map[string]map[string]time.Duration{}, map[string]time.Duration{}
		for _, m := range st.GroupDetail(g, "total").Goroutines {
			ours[strconv.FormatInt(m.ID, 10)] = columns(m.Breakdown)
		}
		for _, row := range tableRows(get("/goroutine?name=" + url.QueryEscape(name))) {
			for heading, text := range row {
				want, err := time.ParseDuration(text)
				if err != nil || heading == "Goroutine" || heading == "Total" && row["Execution time"] == "" {
					continue
				}
				sums[heading] += want
				if got, kept := ours[row["Goroutine"]]; kept {
					if cells++; !near(got[heading], want) {
						t.Errorf("goroutine %s of %s: %s is %v, want %v; %v", row["Goroutine"], name, heading, got[heading], want, got)
					}
				}
			}
		}
		for heading, want := range sums {
			if got := columns(g.Breakdown)[heading]; !near(got, want) {
				t.Errorf("%s: %s is %v, want %v", name, heading, got, want)
			}
		}
	}
	if goroutines != st.Count || cells < goroutines/10 {
		t.Errorf("%d goroutines, want %d; %d cells compared", st.Count, goroutines, cells)
	}
}

func compareCurves(t *testing.T, data []byte, get func(string) string) {
	for i, flags := range []string{"stw", "stw|assist", "stw|assist|background", "stw|assist|background|sweep"} {
		var plot struct{ Curve [][2]float64 }
		if err := json.Unmarshal([]byte(get("/mmu?mode=plot&flags="+url.QueryEscape(flags))), &plot); err != nil {
			t.Fatal(err)
		}
		var o Options
		for _, p := range plot.Curve {
			o.windows = append(o.windows, time.Duration(p[0]))
		}
		points := mustRead(t, data, o).Curves[i].Points
		if len(points) < len(plot.Curve) {
			t.Errorf("%s: %d points, want %d", flags, len(points), len(plot.Curve))
			continue
		}
		for j, want := range plot.Curve {
			if got := points[j]; math.Abs(got.Utilisation-want[1]) > 0.001 {
				t.Errorf("%s: %.4f in %v, want %.4f", flags, got.Utilisation, got.Window, want[1])
			}
		}
	}
}
