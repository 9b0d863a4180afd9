package tui

import (
	"context"
	"errors"
	"flag"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"
	"pgregory.net/rapid"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/pidinfo"
)

const evil = "x\x1b[2J\n\u202e\xff日本\u0301"

func known[T any](v T) goruntime.Value[T] { return goruntime.Value[T]{V: v, Known: true} }

// A machine is a view of made-up processes.
type machine struct {
	*view
	sample survey.Sample
	byName map[string]*survey.Process
	closed int // diagnoses
}

func newMachine() *machine {
	m := &machine{byName: map[string]*survey.Process{}}
	m.view = newView(Options{Host: evil, Window: time.Second, Diagnose: func(ctx context.Context, pid int, _ time.Duration) (*Diagnosis, error) {
		if <-ctx.Done(); pid == 1 {
			return nil, errors.New("refused")
		}
		return &Diagnosis{
			Report: &diagnose.Report{Verdict: "It spins.", Findings: []findings.Finding{{Severity: findings.High, Title: "pid " + strconv.Itoa(pid) + evil}}},
			Save:   func() (string, error) { return "", errors.New("disk full") },
			Close:  func() { m.closed++ },
		}, nil
	}})
	start := func(name, parent string, cpu time.Duration, rss uint64, args ...string) *survey.Process {
		p := &survey.Process{Program: name, Parent: m.byName[parent], User: "ada"}
		p.ID, p.State, p.RSS, p.Args = len(m.byName)+1, 'S', rss, append([]string{"/bin/" + name}, args...)
		p.Interval, p.Recent.CPU = time.Second, cpu*10*time.Millisecond
		m.byName[name], m.sample.Processes = p, append(m.sample.Processes, p)
		return p
	}
	start("init", "", 0, 1e6)
	start("db", "init", 30, 900e6, "--password=hunter2")
	start("sh", "init", 0, 2e6)
	api := start("api", "sh", 80, 50e6, "--port=80")
	api.Go = &survey.Go{
		Version: "go1.26.1", Elapsed: 2 * time.Second, Before: goruntime.Stats{GCCycles: known[uint64](10)},
		Stats: goruntime.Stats{GOMAXPROCS: known(8), Goroutines: known(1234), GCCycles: known[uint64](24)},
	}
	api.Threads = []pidinfo.Task{{ID: 4, Name: "main", State: 'S'}, {ID: 40, Name: "busy", State: 'R', Interval: time.Second, Recent: api.Recent}}
	start("locked", "init", 0, 3e6).Go = &survey.Go{Version: "go1.19", Err: errors.New("no access")}
	start("kworker", "", 0, 0).Kernel = true
	m.sample.System = &pidinfo.System{Known: pidinfo.FieldMemory, MemoryTotal: 8e9, Processors: make([]pidinfo.Processor, 4)}
	m.sample.System.All.Recent = pidinfo.ProcessorTimes{User: time.Second, Idle: 3 * time.Second}
	m.tick()
	m.sample.Interval = time.Second
	m.tick()
	return m
}

func (m *machine) tick() { m.add(&m.sample) }

func (m *machine) exit(name string) {
	m.sample.Processes = slices.DeleteFunc(m.sample.Processes, func(p *survey.Process) bool { return p.Program == name })
	m.tick()
}

// press takes strings to type and keys.
func (m *machine) press(keys ...any) {
	for _, key := range keys {
		switch key := key.(type) {
		case tcell.Key:
			m.key(tcell.NewEventKey(key, 0, 0))
		case string:
			for _, r := range key {
				m.key(tcell.NewEventKey(tcell.KeyRune, r, 0))
			}
		}
	}
}

func (m *machine) screen(width, height int) string {
	var b strings.Builder
	for _, l := range m.draw(width, height) {
		for _, s := range l {
			b.WriteString(s.text)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func (m *machine) wantRows(t *testing.T, want string) {
	t.Helper()
	var names []string
	for i, r := range m.rows {
		if names = append(names, r.indent+r.name); i == m.cursor {
			names[i] += "*"
		}
	}
	if got := strings.Join(names, ","); got != want {
		t.Errorf("rows are %s, want %s", got, want)
	}
}

func (m *machine) wantOnScreen(t *testing.T, width int, patterns ...string) {
	t.Helper()
	screen := m.screen(width, 24)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(screen) {
			t.Errorf("no %s in:\n%s", pattern, screen)
		}
	}
}

func TestGoFiguresFitInEightyColumns(t *testing.T) {
	m := newMachine()
	m.wantOnScreen(t, 80, `4 +80\.0 +▆ +50 MB +1\.26 +8 +1234 +7 +api --port=80`, `1\.19 +\? +\? +\? +locked`, `900 MB +db `, `CPU ━{4}─+ +25%`, `2 in Go`)
	m.wantOnScreen(t, 160, `4 ada +R `, `db --password=\*\*\*`)
	m.press(tcell.KeyEnd)
	m.wantOnScreen(t, 80, `go1.19 +No runtime figures: no access`)
}

func TestSorting(t *testing.T) {
	m := newMachine()
	m.wantRows(t, "api*,db,init,sh,locked")
	m.press("m")
	m.wantRows(t, "db*,api,locked,sh,init")
	m.press("r")
	m.wantRows(t, "init*,sh,locked,api,db")
	m.press("n<<<r") // the unknown come last, even in reverse
	m.wantRows(t, "api*,init,sh,locked,db")
	m.wantOnScreen(t, 30, "GOROUT▲")
}

func TestTheCursorStaysWithItsProcess(t *testing.T) {
	m := newMachine()
	m.press(tcell.KeyDown)
	m.byName["db"].Recent.CPU = time.Second
	m.tick()
	m.wantRows(t, "db*,api,init,sh,locked")
	m.exit("db")
	m.wantRows(t, "api*,init,sh,locked")
	m.wantOnScreen(t, 80, `db \(pid 2\) has exited`)
}

func TestTheTreePutsTheBusyBranchFirstAndFoldsIntoSums(t *testing.T) {
	m := newMachine()
	m.press("t", tcell.KeyEnter)
	m.wantRows(t, "init,├─sh,│ └─api*,│   ├─busy,│   └─main,├─db,└─locked")
	m.press(tcell.KeyLeft, tcell.KeyLeft)
	m.wantRows(t, "init,├─sh*,├─db,└─locked")
	m.wantOnScreen(t, 80, `80\.0 +52 MB +├─sh \+1`)
	m.press(tcell.KeyEnter, "/PORT ada")
	m.wantRows(t, "init,└─sh,  └─api*,    ├─busy,    └─main")
}

func TestARingOfParentsLosesNoProcess(t *testing.T) {
	m := newMachine()
	m.byName["init"].Parent = m.byName["api"]
	m.press("t")
	if m.tick(); len(m.rows) != 5 {
		t.Errorf("%d rows", len(m.rows))
	}
}

func TestFilters(t *testing.T) {
	m := newMachine()
	m.press("g")
	m.wantRows(t, "api*,locked")
	m.press("gK")
	m.wantRows(t, "api*,db,init,sh,locked,kworker")
	m.press("K/hunter2")
	m.wantOnScreen(t, 80, "No process matches")
	m.press(tcell.KeyEscape)
	m.byName["kworker"].Recent.CPU = time.Second
	m.tick()
	m.wantRows(t, "kworker*,api,db,init,sh,locked")
	m.press("d")
	m.wantOnScreen(t, 80, "thread of the kernel")
}

func TestTheMouseSortsAndSelects(t *testing.T) {
	m := newMachine()
	m.draw(80, 24)
	memory := m.slots[slices.IndexFunc(m.slots, func(s slot) bool { return s.key == "mem" })]
	m.mouse(tcell.NewEventMouse(memory.x, m.headingsY, tcell.ButtonPrimary, 0))
	m.mouse(tcell.NewEventMouse(0, m.headingsY+3, tcell.ButtonPrimary, 0))
	m.wantRows(t, "db,api,locked*,sh,init")
}

func TestADiagnosisIsShownInPlaceAndAlwaysReleased(t *testing.T) {
	m := newMachine()
	m.press("d")
	m.wantOnScreen(t, 80, `Watching api \(pid 4\)`)
	m.press(tcell.KeyEnter)
	(<-m.results)()
	m.press("w")
	m.wantOnScreen(t, 80, `1234 +7 +api`, `It spins\.\s+HIGH +pid 4x\\x1b\[2J\S+ \[\]\s+Cost:\s+Fix:\s+Verify:\s+No rule`, "Not saved: disk full")
	m.press("v")
	m.wantOnScreen(t, 80, `Verify:\s+Split +unknown`, "v counters")

	m.press("d", tcell.KeyEscape) // cancelled, and its result arrives late
	(<-m.results)()
	m.press("Nd", tcell.KeyEnter)
	(<-m.results)()
	m.wantOnScreen(t, 80, "refused")
	m.press("qjd")
	if m.finish(); m.closed != 3 || m.quit {
		t.Errorf("%d of 3 captures were closed; quit is %v", m.closed, m.quit)
	}
}

func TestAPanicInTheBackgroundReachesTheLoop(t *testing.T) {
	m := newMachine()
	m.background(func() func() { panic("in a sample") })
	defer func() {
		if cause, _ := recover().(string); !strings.Contains(cause, "in a sample") {
			t.Errorf("recovered %q", cause)
		}
	}()
	(<-m.results)()
}

func TestAnyKeysAtAnySizeDrawOnlyText(t *testing.T) {
	keys := []any{tcell.KeyUp, tcell.KeyDown, tcell.KeyLeft, tcell.KeyRight, tcell.KeyEnter, tcell.KeyEscape, tcell.KeyPgDn, tcell.KeyEnd, tcell.KeyHome, tcell.KeyBackspace}
	for _, r := range "dwtHgKi/?q<>rmn 日\u202e" {
		keys = append(keys, string(r))
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine()
		defer m.finish()
		api := m.byName["api"]
		api.Program, api.User, api.Args, api.Go.Version, api.Threads[0].Name = evil, evil, []string{evil, evil}, evil, evil
		api.Revision++
		for range 30 {
			m.press(rapid.SampledFrom(keys).Draw(t, "key"))
			m.exit(rapid.SampledFrom([]string{"", "", "", "", "", "", "", "", "init", "db", "sh", "locked", evil}).Draw(t, "exits"))
			select {
			case apply := <-m.results:
				apply()
			default:
			}
			width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
			lines := m.draw(width, height)
			for _, l := range lines {
				for _, s := range l.fit(width, "…") {
					if s.text != safetext.String(s.text) || s.width != widthOf(s.text) {
						t.Fatalf("%q is taken for %d cells of text", s.text, s.width)
					}
				}
				if got := l.fit(width, "…").width(); got != width || len(lines) != height {
					t.Fatalf("drew %d by %d on %d by %d", got, len(lines), width, height)
				}
			}
		}
	})
}

func TestBars(t *testing.T) {
	var s series
	for range 3 * keptSamples {
		s.push(100)
	}
	if s.ring != nil {
		t.Error("a constant figure takes room")
	}
	for _, v := range []float64{0, 1, 50} {
		s.push(v)
	}
	if got, want := s.bars(unicodeGlyphs, 5, 2, 100), []string{"▇▇   ", "██ ▁█"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
