package profiles

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/pprofbuild"
)

// cpuProfile makes a profile of stacks that are written root first, each with its value.
func cpuProfile(unit string, stacks map[string]int64) *profile.Profile {
	b := pprofbuild.NewMapped()
	b.Profile.SampleType = []*profile.ValueType{{Type: "cpu", Unit: unit}}
	for stack, value := range stacks {
		var locations []*profile.Location
		for _, name := range slices.Backward(strings.Split(stack, "|")) {
			locations = append(locations, b.Location(pprofbuild.Frame{Function: name}))
		}
		s, _ := b.Sample(locations, "")
		s.Value = []int64{value}
	}
	return b.Profile
}

func add(c *capture.Capture, kind capture.Kind, p *profile.Profile) *capture.Capture {
	var encoded bytes.Buffer
	_ = p.Write(&encoded)
	c.Add(capture.Part{Kind: kind, Source: string(kind), Data: capture.Bytes(encoded.Bytes())})
	return c
}

func selected(t *testing.T, choice Choice, replicas ...*capture.Capture) *Profile {
	t.Helper()
	p, err := NewCatalog(replicas, nil).Select(choice)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func of(t *testing.T, stacks map[string]int64) *Profile {
	t.Helper()
	return selected(t, Choice{}, add(capture.New(), capture.CPU, cpuProfile("nanoseconds", stacks)))
}

func TestTreesAndTablesKeepEveryWeight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		stacks := map[string]int64{}
		for range 1 + random.IntN(40) {
			names := make([]string, 1+random.IntN(6))
			for i := range names {
				names[i] = fmt.Sprint("f", random.IntN(5))
			}
			stacks[strings.Join(names, "|")] = 1 + random.Int64N(100)
		}
		p := of(t, stacks)
		for _, row := range p.Table(ByFlat) {
			var flat, cum int64
			for stack, value := range stacks {
				if strings.HasSuffix(stack, row.Name) {
					flat += value
				}
				if strings.Contains(stack, row.Name) {
					cum += value
				}
			}
			if row.Flat.Value != flat || row.Cum.Value != cum {
				t.Fatalf("%+v, want flat %d and cum %d in %v", row, flat, cum, stacks)
			}
		}
		for _, inverted := range []bool{false, true} {
			whole := p.Tree(inverted, 1000)
			var path []string
			for _, n := range whole.Nodes[1:] {
				path = append(path[:n.Depth-1], p.Functions[n.Function].Name)
				stack := slices.Clone(path)
				if inverted {
					slices.Reverse(stack)
				}
				if n.Self.Value != stacks[strings.Join(stack, "|")] {
					t.Fatalf("%v has %d of its own in %v", stack, n.Self.Value, stacks)
				}
			}
			if cut := p.Tree(inverted, 4); len(cut.Nodes) != min(len(whole.Nodes), 4) || cut.Pruned != (len(whole.Nodes) > 4) || cut.Nodes[0].Total != p.Total {
				t.Fatalf("cut to 4 nodes: %+v", cut)
			}
		}
	}
}

func TestReplicasAddUpAcrossUnits(t *testing.T) {
	a := add(capture.New(), capture.CPU, cpuProfile("nanoseconds", map[string]int64{"main.main": 1e6}))
	b := add(capture.New(), capture.CPU, cpuProfile("milliseconds", map[string]int64{"main.main": 2}))
	if p := selected(t, Choice{}, a, b); p.Total.Value != 3e6 {
		t.Errorf("the total is %d", p.Total.Value)
	}
	counted := add(capture.New(), capture.CPU, cpuProfile("count", map[string]int64{"main.main": 2}))
	if _, err := NewCatalog([]*capture.Capture{a, counted}, nil).Select(Choice{}); err == nil || !strings.Contains(err.Error(), "cannot be read together") {
		t.Errorf("time plus a count: %v", err)
	}
}

func TestTwoViewsOfOneProcessAreNeverAddedUp(t *testing.T) {
	c := capture.New()
	for kind, value := range map[capture.Kind]int64{capture.CPU: 40, capture.Perf: 100} {
		p := cpuProfile("nanoseconds", map[string]int64{"f": value})
		p.DurationNanos = int64(time.Second)
		add(c, kind, p)
	}
	add(c, capture.Heap, cpuProfile("bytes", map[string]int64{"f": 5}))
	add(c, capture.Heap, cpuProfile("bytes", map[string]int64{"f": 7}))
	for choice, want := range map[Choice]Weight{{}: {100, 0}, {Kind: CPU}: {40, 0}, {Kind: Heap}: {7, 0}, {Kind: Heap, Growth: true}: {7, 5}} {
		if got := selected(t, choice, c).Total; got != want {
			t.Errorf("%+v: %v, want %v", choice, got, want)
		}
	}
}

func TestAnEmptyMutexProfileIsNotCalledUncontended(t *testing.T) {
	p := selected(t, Choice{}, add(capture.New(), capture.Mutex, cpuProfile("nanoseconds", nil)))
	if !strings.Contains(fmt.Sprint(p.Warnings), "probably disabled") {
		t.Errorf("warnings %q", p.Warnings)
	}
}

func TestClasses(t *testing.T) {
	p := of(t, map[string]int64{"main.main|encoding/json.Marshal|runtime.mallocgc|runtime.gcAssistAlloc|runtime.systemstack": 1})
	var got []Class
	for _, n := range p.Tree(false, 10).Nodes[1:] {
		got = append(got, n.Class)
	}
	if want := []Class{User, Library, Runtime, GC, GC}; !slices.Equal(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}

func TestADependencyIsALibraryWithAnOwnerOfItsOwn(t *testing.T) {
	c := add(capture.New(), capture.CPU, cpuProfile("nanoseconds", map[string]int64{"main.main|example.com/app/db.Get|example.org/codec/v2/fast.Read|io.ReadFull|runtime.memmove": 1}))
	c.Process.Module = "example.com/app"
	if err := c.AddJSON(capture.Part{Kind: capture.Code}, capture.MachineCode{Modules: []capture.Module{{Path: "example.org/codec/v2", Version: "v2.1.0"}}}); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, f := range selected(t, Choice{}, c).Report(Question{}).Document().Functions {
		got[f.Name] = strings.TrimSpace(f.Class + " " + f.Owner + " " + f.Module.String())
	}
	want := map[string]string{
		"main.main":                      "user main",
		"example.com/app/db.Get":         "user main",
		"example.org/codec/v2/fast.Read": "library dependency example.org/codec/v2 v2.1.0",
		"io.ReadFull":                    "library standard",
		"runtime.memmove":                "runtime standard",
	}
	if !maps.Equal(got, want) {
		t.Errorf("class, owner and module are\n%q, want\n%q", got, want)
	}
}

func TestNamesCanBePastedAsPatterns(t *testing.T) {
	generic := "main.Sort[go.shape.struct { A int; B string }]"
	p := of(t, map[string]int64{"main.(*T).Run": 1, generic: 2, "main.Sorted": 4})
	for focus, want := range map[string]int64{"main.(*T).Run": 1, "main.Sort[...]": 2, Exactly("main.Sort[...]"): 2, "B string": 2, "Run|ed$": 5} {
		f, err := ParseFilter(focus, "", nil)
		if got := p.Filter(f).Total.Value; got != want || err != nil {
			t.Errorf("%s keeps %d (%v), want %d", focus, got, err, want)
		}
	}
}
