package overhead

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/pprofbuild"
)

// A fake is a subject whose CPU time under each observer, in that observer's nth run, is known.
type fake struct {
	cpu    func(observer string, nth int) float64
	random *rand.Rand
	runs   map[string]int
}

func (fake) String() string { return "fake" }

func (fake) Observers() []Observer {
	return []Observer{{Name: "cpu"}, {Name: "block"}, {Name: "fgprof", NotMeasured: "absent"}}
}

func (f fake) Measure(_ context.Context, observer string) (run experiment.Run, _ error) {
	f.runs[observer]++
	run.Add(experiment.CPU, f.cpu(observer, f.runs[observer])*math.Exp(0.02*f.random.NormFloat64()))
	return run, nil
}

func (fake) Profile(_ context.Context, observer, _ string) ([]byte, error) {
	// The observed program does half as much work in the same time.
	stacks := map[string]int64{"main.work": 80, "main.send runtime.chansend": 20}
	if observer != None {
		stacks = map[string]int64{
			"main.work": 40, "main.send runtime.chansend": 10,
			"main.send runtime.chansend runtime.blockevent runtime.step": 30, "main.send runtime.chansend runtime.blockevent runtime.lock": 20,
		}
	}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}}
	builder := pprofbuild.New(p)
	for stack, count := range stacks {
		s := &profile.Sample{Value: []int64{count}}
		for name := range strings.FieldsSeq(stack) {
			s.Location = slices.Insert(s.Location, 0, builder.Location(pprofbuild.Frame{Function: name}))
		}
		p.Sample = append(p.Sample, s)
	}
	var b bytes.Buffer
	err := p.Write(&b)
	return b.Bytes(), err
}

func study(t *testing.T, cpu func(observer string, nth int) float64) *Report {
	t.Helper()
	r, _, err := Study{Subject: fake{cpu, rand.New(rand.NewPCG(1, 1)), map[string]int{}}, Tolerance: experiment.DefaultTolerance}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestASpeedUpMustRecur(t *testing.T) {
	for lucky, want := range map[int]experiment.Verdict{experiment.DefaultRuns: experiment.Inconclusive, math.MaxInt: experiment.Better} {
		r := study(t, func(observer string, nth int) float64 {
			if observer == "cpu" && nth <= lucky {
				return 0.87
			}
			return 1
		})
		praised := strings.Contains(strings.Join(r.Conclusions, " "), "is better")
		if got := r.Find("cpu", "cpu").Verdict; got != want || len(r.SecondRound) != 1 || praised != (want == experiment.Better) {
			t.Errorf("13%% faster for %d runs: %s, %q", lucky, got, r.Conclusions)
		}
	}
}

func TestACostIsTracedToTheObserversFunction(t *testing.T) {
	r := study(t, func(observer string, _ int) float64 {
		return map[string]float64{None: 1, "cpu": 1.5, "block": 2}[observer]
	})
	if len(r.Causes) != 2 || r.Causes[0].Reason == "" || len(r.SecondRound) != 0 || r.Find("fgprof", "cpu") != nil {
		t.Fatalf("%+v", r.Causes)
	}
	if added := r.Causes[1].Functions; len(added) != 1 || added[0].Name != "runtime.blockevent" || math.Abs(added[0].Percent-100) > 5 {
		t.Errorf("%+v", added)
	}
}

func TestObserversAreChosenByName(t *testing.T) {
	for only, want := range map[string]string{"blok": "there are cpu, block and fgprof", "fgprof": "no observer can be measured: fgprof (absent)"} {
		if _, _, err := (Study{Subject: fake{}, Only: []string{only}}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", only, err)
		}
	}
}

func TestAHandlerStaysOnItsServer(t *testing.T) {
	if h, err := ParseHandler("wall=../fgprof?format=pprof"); err != nil || h.path != "../fgprof" || !reflect.DeepEqual(h.params["format"], []string{"pprof"}) {
		t.Error(h, err)
	}
	for _, text := range []string{"x", "x=", "x=http://other/profile", "x=/profile", "none=profile", "control=profile", "A b=profile"} {
		if _, err := ParseHandler(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
