package table

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/pidinfo"
)

// task uses so many hundredths of a percent, a fifth of them in the kernel.
func task(id int, name string, hundredths time.Duration) pidinfo.Task {
	cpu := hundredths * 100 * time.Microsecond
	return pidinfo.Task{
		ID: id, Name: name, Priority: 20, State: 'S', Known: pidinfo.FieldCPUSplit | pidinfo.FieldArgs,
		Interval: time.Second, Recent: pidinfo.Times{CPU: cpu, User: cpu - cpu/5, System: cpu / 5},
	}
}

func process(t pidinfo.Task, ppid int, kb uint64, threads ...pidinfo.Task) *pidinfo.Process {
	return &pidinfo.Process{Task: t, PPID: ppid, RSS: kb << 10, Args: []string{"/bin/" + t.Name, "-x"}, NumThreads: max(len(threads), 1), Threads: threads}
}

func sample() *pidinfo.Sample {
	kernel := process(task(30, "kworker", 0), 0, 0)
	kernel.Args, kernel.Priority = nil, -100
	return &pidinfo.Sample{Time: time.Unix(86400, 5000), Interval: time.Second, Processes: []*pidinfo.Process{
		process(task(1, "init", 0), 0, 3008, task(1, "init", 0)),
		process(task(4, "db", 15005), 1, 900000, task(4, "db", 0), task(5, "wal", 5), task(6, "query", 15000), task(9, "io", 0)),
		process(task(7, "backup", 100), 4, 840, task(7, "backup", 50), task(8, "zip", 50)),
		process(task(20, "cron", 0), 1, 2048),
		process(task(21, "job", 0), 20, 100, task(21, "job", 0), task(22, "job", 0)),
		kernel,
	}}
}

func withoutThreads(s *pidinfo.Sample) *pidinfo.Sample {
	for _, p := range s.Processes {
		p.Threads = nil
	}
	return s
}

func render(t *testing.T, opt Options, samples ...*pidinfo.Sample) string {
	t.Helper()
	var out strings.Builder
	pr := New(&out, opt)
	for _, s := range samples {
		if err := pr.Print(s); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func TestLayouts(t *testing.T) {
	ring := &pidinfo.Sample{Processes: []*pidinfo.Process{process(task(1, "a", 0), 2, 1), process(task(2, "b", 0), 1, 1)}}
	wide := &pidinfo.Sample{Processes: []*pidinfo.Process{process(task(1, "a", 0), 0, 1), process(task(4194303, "b", 1280000), 0, 1<<30)}}
	for name, c := range map[string]struct {
		opt    Options
		sample *pidinfo.Sample
		want   string
	}{
		"tree": {Options{Tree: true, Args: true}, sample(), `
  PID PRIO     CPU      MEM COMM
    1   20    0.00     3008 /bin/init -x
    4   20  150.05   900000 ├─ /bin/db -x
    5   20    0.05   900000 │  ├> <wal>
    6   20  150.00   900000 │  ├> <query>
    +   20    0.00   900000 │  ├> 2*<db>: [4 9]
    7   20    1.00      840 │  └─ /bin/backup -x
    7   20    0.50      840 │     ├> <backup>
    8   20    0.50      840 │     └> <zip>
   20   20    0.00     2048 └─ /bin/cron -x
   21   20    0.00      100    └─ /bin/job -x
    +   20    0.00      100       └> 2*<job>: [21 22]
   30 -100    0.00        0 [kworker]
`},
		"top with threads": {Options{Sort: ByCPU, Top: 1, DetailCPU: true, MB: true}, sample(), `
  PID PRIO    UCPU    SCPU      MEM COMM
    4   20  120.04   30.01      878 db
    6   20  120.00   30.00      878 <query>
    5   20    0.04    0.01      878 <wal>
    4   20    0.00    0.00      878 <db>
    9   20    0.00    0.00      878 <io>
`},
		"top of a tree": {Options{Sort: ByMemory, Top: 3, Tree: true}, withoutThreads(sample()), `
  PID PRIO     CPU      MEM COMM
    1   20    0.00     3008 init
    4   20  150.05   900000 ├─ db
   20   20    0.00     2048 └─ cron
`},
		"unknown PSS": {Options{Sort: ByName, Top: 2, PSS: true}, withoutThreads(sample()), `
  PID PRIO     CPU      MEM COMM
    7   20    1.00        - backup
   20   20    0.00        - cron
`},
		"ring of parents": {Options{Tree: true}, ring, `
  PID PRIO     CPU      MEM COMM
    1   20    0.00        1 a
    2   20    0.00        1 └─ b
`},
		"wide figures": {Options{}, wide, `
    PID PRIO      CPU        MEM COMM
      1   20     0.00          1 a
4194303   20 12800.00 1073741824 b
`},
		"CSV": {Options{Format: CSV, Args: true, Sort: ByName, Top: 1}, sample(), `
time,pid,tid,ppid,name,state,priority,cpu_percent,user_percent,system_percent,rss_bytes,pss_bytes,command
1970-01-02T00:00:00.000005Z,7,,4,backup,S,20,1,0.8,0.2,860160,,/bin/backup -x
1970-01-02T00:00:00.000005Z,7,7,4,backup,S,20,0.5,0.4,0.1,,,
1970-01-02T00:00:00.000005Z,7,8,4,zip,S,20,0.5,0.4,0.1,,,
`},
		"JSON": {Options{Format: JSON, Args: true, PSS: true, Top: 1}, sample(), `
{"schema":1,"time":"1970-01-02T00:00:00.000005Z","interval_seconds":1,"total_cpu_seconds":0,"partial":false,"processes":[` +
			`{"pid":1,"ppid":0,"name":"init","state":"S","priority":20,"cpu_percent":0,"user_percent":0,"system_percent":0,` +
			`"cpu_seconds":0,"children_cpu_seconds":0,"start_seconds":0,"rss_bytes":3080192,"pss_bytes":null,"num_threads":1,"args":["/bin/init","-x"],` +
			`"threads":[{"tid":1,"name":"init","state":"S","priority":20,"cpu_percent":0,"wait_percent":null}]}]}
`},
	} {
		if got := render(t, c.opt, c.sample); got != c.want[1:] {
			t.Errorf("%s:\n%s\nwant:%s", name, got, c.want)
		}
	}
}

func withSystem(s *pidinfo.Sample) *pidinfo.Sample {
	busy := pidinfo.ProcessorTimes{User: 3, Idle: 1}
	s.System = &pidinfo.System{
		Known: pidinfo.FieldProcessors | pidinfo.FieldMemory | pidinfo.FieldLoad | pidinfo.FieldIOPressure,
		All:   pidinfo.Processor{Recent: busy}, Processors: []pidinfo.Processor{{ID: 0, Recent: busy}, {ID: 2}},
		MemoryTotal: 8 << 20, Load1: 1.5, IOPressure: pidinfo.Pressure{Some: 2.5},
	}
	return s
}

func TestSystem(t *testing.T) {
	s := withSystem(sample())
	for format, wants := range map[Format][]string{
		Text: {"cpu0      user  75.0%", "cpu2      user -", "total 8192 KB  free 0 KB  available -", "avg1 1.50", "pressure  cpu -  memory -  io   2.5%\n  PID"},
		JSON: {`"cpu":{"user_percent":75,`, `{"id":2,"user_percent":null`, `"total_bytes":8388608`, `"available_bytes":null`, `"io_percent":2.5`},
		CSV:  {"command,sys_cpu_user_percent,", ",sys_load_avg1,", ",75,0,0,25,0,0,0,0,8388608,0,,0,0,0,1.5,0,0,,,2.5\n"},
	} {
		got := render(t, Options{Format: format}, s)
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("no %q in:\n%s", want, got)
			}
		}
	}
	if got := render(t, Options{Format: JSON}, s); !json.Valid([]byte(got)) {
		t.Errorf("not JSON: %s", got)
	}
	if rows, err := csv.NewReader(strings.NewReader(render(t, Options{Format: CSV}, s, s))).ReadAll(); err != nil || len(rows) != 1+2*15 {
		t.Errorf("two samples gave %d rows (%v), want one header and 30", len(rows), err)
	}
}

// FuzzText puts any bytes in a name, a thread's name and an argument.
func FuzzText(f *testing.F) {
	for _, s := range []string{
		"a\nb\tc\r", "\x1b]0;x\a", "\u009b2J\u202e", "工作线程工\xe4", `"a",\`, "=1+1", " @SUM(A1)", "-bash", `x;"=1`, "\t=1", "＝1", "\x7f",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := process(task(1, text, 1), 0, 1, task(1, text, 1), task(2, text, 0))
		p.Args = []string{text, text}
		show := func(opt Options, lines int) string {
			out := render(t, opt, &pidinfo.Sample{Processes: []*pidinfo.Process{p}})
			flat := strings.ReplaceAll(out, "\n", "")
			if len(out)-len(flat) != lines || !utf8.ValidString(out) || strings.ContainsFunc(flat, safetext.Disturbs) {
				t.Fatalf("not %d safe lines: %q", lines, out)
			}
			return out
		}
		show(Options{}, 4)
		show(Options{Tree: true, Args: true}, 4)

		var doc struct{ Processes []struct{ Name string } }
		err := json.Unmarshal([]byte(show(Options{Format: JSON, Args: true}, 1)), &doc)
		if err != nil || doc.Processes[0].Name != string([]rune(text)) {
			t.Fatalf("JSON gave %q, %v", doc, err)
		}

		rows, err := csv.NewReader(strings.NewReader(show(Options{Format: CSV, Args: true}, 4))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		plain := strings.NewReplacer("'", "")
		if got, want := rows[1][4], safetext.String(text); plain.Replace(got) != plain.Replace(want) {
			t.Fatalf("CSV gave %q, want %q", got, want)
		}
		for _, cell := range strings.Split(rows[1][4]+";"+rows[1][12]+";"+rows[2][4], ";") {
			if cell = strings.TrimSpace(cell); cell != "" && strings.Contains("=+-@", cell[:1]) {
				t.Fatalf("%q is a formula", cell)
			}
		}
	})
}

func FuzzFixed(f *testing.F) {
	for _, v := range []float64{0, 0.05, 0.00004, 0.99999, 100, 1200.5} {
		f.Add(v)
	}
	f.Fuzz(func(t *testing.T, v float64) {
		text := appendTrimmed(nil, v, percentPlaces)
		got, err := strconv.ParseFloat(string(text), 64)
		if err != nil || !json.Valid(text) || 0 <= v && v < 1e6 && math.Abs(got-v) > 0.000051 {
			t.Fatalf("%v printed as %s", v, text)
		}
	})
}

func TestSteadyPrintAllocatesNothing(t *testing.T) {
	s := withSystem(sample())
	s.Processes[0].Name = "=\"\n\xff"
	for _, format := range []Format{Text, JSON, CSV} {
		pr := New(io.Discard, Options{Format: format, Tree: true, Args: true, Sort: ByCPU})
		if n := testing.AllocsPerRun(5, func() { _ = pr.Print(s) }); n != 0 {
			t.Errorf("format %d: %v allocations", format, n)
		}
	}
}

// pieces fails after limit writes.
type pieces struct {
	bytes.Buffer
	writes, limit int
}

func (w *pieces) Write(b []byte) (int, error) {
	if w.writes++; w.writes > w.limit {
		return 0, io.ErrClosedPipe
	}
	return w.Buffer.Write(b)
}

func TestLargeSampleIsWrittenInPieces(t *testing.T) {
	s := &pidinfo.Sample{}
	for pid := range 2000 {
		s.Processes = append(s.Processes, process(task(pid, "p", 1), 0, 1, task(pid, "p", 1)))
	}
	whole := &pieces{limit: 100}
	if err := New(whole, Options{Format: JSON}).Print(s); err != nil || whole.writes < 2 || !json.Valid(whole.Bytes()) {
		t.Errorf("%d writes, error %v, valid %v", whole.writes, err, json.Valid(whole.Bytes()))
	}
	broken := &pieces{limit: 1}
	if err := New(broken, Options{Format: JSON}).Print(s); !errors.Is(err, io.ErrClosedPipe) || broken.writes != 2 {
		t.Errorf("%d writes and error %v, want it to stop at the second", broken.writes, err)
	}
}
