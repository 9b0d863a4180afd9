//go:build unix

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/pprofbuild"
)

// The shape of a large service. Its functions lie in layers, and each calls a few of the next layer, each from a line of its own.
const (
	layers, callsEach = 12, 6
	handlers          = 20
	// The program grows with the profile, so that ten times the stacks bring ten times the functions too.
	stacksPerFunction = 10
	// The last dependencyLayers belong to other modules.
	dependencyLayers, dependencies = 3, 8
	minDepth                       = 3
	period                         = 10_000_000
	// The samples are those of this many busy cores.
	cores = 4
)

// The standard library's frames, from the outermost inwards.
var (
	server = []string{"net/http.(*conn).serve", "net/http.serverHandler.ServeHTTP", "net/http.HandlerFunc.ServeHTTP"}
	leaves = [][]string{
		{}, {}, {}, // the function's own code
		{"runtime.newobject", "runtime.mallocgc"},
		{"runtime.growslice", "runtime.memmove"},
		{"runtime.mapaccess2_faststr"},
		{"runtime.chansend1", "runtime.chansend"},
		{"sync.(*Mutex).Lock"},
		{"encoding/json.Marshal", "encoding/json.(*encodeState).marshal", "encoding/json.structEncoder.encode"},
		{"encoding/json.Unmarshal", "encoding/json.(*decodeState).object", "reflect.New", "runtime.mallocgc"},
		{"fmt.Sprintf", "fmt.(*pp).doPrintf"},
		{"regexp.(*Regexp).MatchString", "regexp.(*Regexp).backtrack"},
		{"compress/gzip.(*Writer).Write", "compress/flate.(*compressor).deflate"},
		{"net.(*conn).Write", "internal/poll.(*FD).Write", "syscall.write", "syscall.Syscall"},
	}
	// runtimeShares is the runtime's own stacks, each with its samples as a share of the program's.
	runtimeShares = []struct {
		functions []string
		share     float64
	}{
		{[]string{"runtime.gcBgMarkWorker", "runtime.gcDrain", "runtime.scanobject"}, 0.15},
		{[]string{"runtime.mcall", "runtime.schedule", "runtime.findRunnable", "runtime.futex"}, 0.05},
	}
)

// A program makes the locations of a profile.
type program struct {
	builder *pprofbuild.Builder
	binary  *profile.Mapping
	random  *rand.Rand
	address uint64
	library map[string]*profile.Location
}

// A function is one of the program's, with a line for each of its calls.
type function struct {
	lines   [callsEach]*profile.Location
	callees [callsEach]*function // nil in the last layer
}

func (p *program) location(f *profile.Function, line int) *profile.Location {
	p.address += 16
	return p.builder.AddLocation(profile.Location{Mapping: p.binary, Address: p.address, Line: []profile.Line{{Function: f, Line: int64(line)}}})
}

// standard returns the locations of functions of the standard library.
func (p *program) standard(names []string) (stack []*profile.Location) {
	for _, name := range names {
		if p.library[name] == nil {
			pkg, _, _ := strings.Cut(name, ".")
			f := p.builder.Function(profile.Function{Name: name, Filename: pkg + "/" + path.Base(pkg) + ".go"})
			p.library[name] = p.location(f, 10*len(p.library)+1)
		}
		stack = append(stack, p.library[name])
	}
	return stack
}

// skewed returns a number below n, and more often a small one: some calls are hotter than others, and some functions more popular.
func (p *program) skewed(n int) int { return min(p.random.IntN(n), p.random.IntN(n)) }

// callTree returns the handlers of a program with so many functions in each other layer.
func (p *program) callTree(width int) (layer []*function) {
	for depth := layers - 1; depth >= 0; depth-- {
		callees := layer
		layer = nil
		if depth == 0 {
			width = handlers
		}
		for i := range width {
			pkg := fmt.Sprintf("example.com/service/layer%d/part%d", depth, i/50)
			folder := pkg
			if depth >= layers-dependencyLayers {
				pkg = fmt.Sprintf("example.org/library%d", i%dependencies)
				folder = pkg + "@v1.0.0"
			}
			symbol := p.builder.Function(profile.Function{
				Name: fmt.Sprintf("%s.(*Type%d).Method%d", pkg, depth, i), Filename: fmt.Sprintf("%s/type%d.go", folder, depth),
			})
			f := new(function)
			for call := range callsEach {
				f.lines[call] = p.location(symbol, 20*i+call+1)
				if callees != nil {
					f.callees[call] = callees[p.skewed(len(callees))]
				}
			}
			layer = append(layer, f)
		}
	}
	return layer
}

// walk returns a path from the server down to a leaf, the outermost frame first.
func (p *program) walk(roots []*function) []*profile.Location {
	stack := p.standard(server)
	f := roots[p.skewed(len(roots))]
	for range minDepth + p.random.IntN(layers-minDepth+1) {
		call := p.skewed(callsEach)
		stack = append(stack, f.lines[call])
		f = f.callees[call]
	}
	// A line always calls the same library.
	leaf := leaves[stack[len(stack)-1].ID%uint64(len(leaves))]
	return append(stack, p.standard(leaf)...)
}

// generate writes a gzipped CPU profile with that many distinct stacks of the program's own, the same every time.
func generate(name string, stacks int) error {
	out := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		PeriodType: &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}, Period: period,
	}
	p := &program{builder: pprofbuild.New(out), random: rand.New(rand.NewPCG(1, 2)), library: map[string]*profile.Location{}}
	p.binary = p.builder.AddMapping(profile.Mapping{File: "service", HasFunctions: true, HasFilenames: true, HasLineNumbers: true})
	roots := p.callTree(max(stacks/stacksPerFunction/layers, 1))
	add := func(stack []*profile.Location, count int64) {
		slices.Reverse(stack)
		out.Sample = append(out.Sample, &profile.Sample{Location: stack, Value: []int64{count, count * period}})
		out.DurationNanos += count * period / cores
	}
	samples := int64(0)
	for seen := map[string]bool{}; len(seen) < stacks; {
		stack := p.walk(roots)
		var key []byte
		for _, l := range stack {
			key = binary.AppendUvarint(key, l.ID)
		}
		if !seen[string(key)] {
			seen[string(key)] = true
			count := 1 + p.random.Int64N(3)
			add(stack, count)
			samples += count
		}
	}
	for _, r := range runtimeShares {
		add(p.standard(r.functions), int64(r.share*float64(samples)))
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(out.Write(file), file.Close())
}
