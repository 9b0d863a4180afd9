package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/groups"
	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/testenv"
)

func known[T any](v T) goruntime.Value[T] { return goruntime.Value[T]{V: v, Known: true} }

// madeUp returns an exporter of three groups, of which api has every figure. Sampling fails once *failure is set.
func madeUp(t *testing.T, failure *error) *Exporter {
	n := known[uint64](900)
	s := &survey.Sample{Boot: time.Unix(1000, 0), Processes: []*survey.Process{
		{Program: "api", Go: &survey.Go{Version: "go1.26.1 X:boringcrypto", CPULimit: 1.5, Stats: goruntime.Stats{
			GOMAXPROCS: known(8), Goroutines: known(40), MemoryLimit: known[int64](1000),
			HeapInUse: n, HeapMarked: n, HeapGoal: n, GCCycles: n, ForcedGCCycles: n, CgoCalls: n, GoroutinesStarted: n,
			GCPause: known(time.Second), SchedLatency: known(goruntime.Histogram{Bounds: []time.Duration{0, 64}, Counts: []uint64{5}}),
		}}},
		{Program: "locked", Go: &survey.Go{Version: "\"}\n", Err: goruntime.ErrPermission}},
		{Program: "a\"} 1\nup{\xff"},
	}}
	s.Processes[0].Known, s.Watched = groups.Fields, s.Processes
	for _, p := range s.Processes {
		p.Chosen = true
	}
	e, err := New(func() (*survey.Sample, error) { return s, *failure }, groups.NewLedger(groups.Options{Max: 9}))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func scrape(e *Exporter) (status int, body string) {
	w := httptest.NewRecorder()
	e.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, Path, nil))
	return w.Code, w.Body.String()
}

func TestWhatIsUnknownIsLeftOut(t *testing.T) {
	_, body := scrape(madeUp(t, new(error)))
	for _, want := range []string{
		`gowhy_go_goroutines{group="api"} 40`,
		`gowhy_go_processes{group="api",version="go1.26.1"} 1`,
		`gowhy_go_live_heap_limit_ratio{group="api"} 0.9`,
		`gowhy_go_gomaxprocs_limit_ratio{group="api"} 4`,
		`gowhy_go_gc_cycles_total{group="api"} 0`,
		`gowhy_go_processes{group="locked",version="other"} 1`,
		`gowhy_go_unread_processes{group="locked"} 1`,
		`gowhy_group_processes{group="a\"} 1\\nup{\\xff"} 1`,
	} {
		if !strings.Contains(body, "\n"+want+"\n") {
			t.Errorf("no %s in:\n%s", want, body)
		}
	}
	if zero := regexp.MustCompile(`(go_g|go_heap|storage|cpu_wait).*"locked".*`).FindString(body); zero != "" {
		t.Errorf("%s was never read", zero)
	}
}

func TestAFailedSampleFailsTheScrape(t *testing.T) {
	var failure error
	e := madeUp(t, &failure)
	failure = errors.New("no /proc")
	if status, body := scrape(e); status != http.StatusInternalServerError || !strings.Contains(body, "no /proc") {
		t.Errorf("%d: %s", status, body)
	}
}

func TestAlertsAndManualNameTheMetricsThatAreServed(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(testenv.Root(t), name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, body := scrape(madeUp(t, new(error)))
	alerts, manual := read("packaging/alerts.yml"), read("docs/exporter.md")
	for _, name := range regexp.MustCompile(`gowhy_\w*[a-z]\b|le="[\d.]+"`).FindAllString(alerts+manual, -1) {
		if !regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\W`).MatchString(body) {
			t.Errorf("%s is not served", name)
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(body, -1) {
		if !strings.Contains(manual, "`"+served[1]) {
			t.Errorf("%s is not in the manual", served[1])
		}
	}
}

func TestPromtool(t *testing.T) {
	promtool := testenv.Program(t, "promtool")
	_, body := scrape(madeUp(t, new(error)))
	for _, args := range []string{"check metrics", "check rules alerts.yml", "test rules testdata/alerts_test.yml"} {
		cmd := exec.Command(promtool, strings.Fields(args)...)
		cmd.Dir, cmd.Stdin = filepath.Join(testenv.Root(t), "packaging"), strings.NewReader(body)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}
