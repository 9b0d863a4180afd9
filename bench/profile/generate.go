//go:build unix

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/pprofbuild"
)

// The shape of a large service: each function calls a few others, each from a line of its own.
const (
	functions, callsEach = 5000, 8
	roots                = 20
	minDepth, maxDepth   = 8, 40
	period               = 10_000_000
)

// generate writes a gzipped CPU profile with that many distinct stacks, the same every time.
func generate(path string, stacks int) error {
	random := rand.New(rand.NewPCG(1, 2))
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, {Type: "cpu", Unit: "nanoseconds"}},
		PeriodType: &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}, Period: period, DurationNanos: 600e9,
	}
	b := pprofbuild.New(p)
	binary := b.AddMapping(profile.Mapping{File: "service", HasFunctions: true, HasFilenames: true, HasLineNumbers: true})
	var callee []int // by location
	for i := range functions {
		pkg := fmt.Sprintf("example.com/service/internal/part%d", i/50)
		f := b.Function(profile.Function{Name: fmt.Sprintf("%s.(*Type%d).Method%d", pkg, i/10, i), Filename: fmt.Sprintf("%s/file%d.go", pkg, i/10)})
		for call := range callsEach {
			address := 0x400000 + 16*uint64(len(p.Location)+1)
			b.AddLocation(profile.Location{Mapping: binary, Address: address, Line: []profile.Line{{Function: f, Line: int64(20*(i%10) + call + 1)}}})
			callee = append(callee, random.IntN(functions))
		}
	}
	for seen := map[string]bool{}; len(p.Sample) < stacks; {
		var stack []*profile.Location
		f := random.IntN(roots)
		key := []byte{byte(f)}
		for range minDepth + random.IntN(maxDepth-minDepth+1) {
			call := min(random.IntN(callsEach), random.IntN(callsEach)) // some calls are hotter than others
			stack, key = append(stack, p.Location[f*callsEach+call]), append(key, byte(call))
			f = callee[f*callsEach+call]
		}
		if slices.Reverse(stack); !seen[string(key)] {
			count := 1 + random.Int64N(3)
			seen[string(key)], p.Sample = true, append(p.Sample, &profile.Sample{Location: stack, Value: []int64{count, count * period}})
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(p.Write(file), file.Close())
}
