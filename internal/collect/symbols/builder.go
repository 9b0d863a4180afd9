package symbols

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/pprof/profile"
)

// A StackKind says what the addresses in a stack are.
type StackKind uint8

const (
	// Interrupted is a sampled stack: the address of an instruction, then return addresses.
	// Kernel addresses may come first, and then the first user address is an instruction's too.
	Interrupted StackKind = iota
	// Returns is only return addresses, as in the stack of a parked goroutine.
	Returns
	// Logical is what runtime.Callers gives and the heap profile holds: an address for each inlined call too.
	Logical
)

// A Sample is a stack and what was measured there.
type Sample struct {
	Stack     []uint64 // addresses in the process, leaf first
	Kind      StackKind
	Values    []int64 // one for each sample type
	Labels    map[string]string
	NumLabels map[string]int64
}

// syntheticBase starts the stand-in addresses of Builder.Named. No process can map them, and the odd digits
// keep them apart from the numbers that a broken frame pointer turns up.
const syntheticBase = 0x5a3c_96e1_0000_0000

// A Builder gathers samples into a pprof profile. Adding is cheap: no symbol is read before Profile.
// It is not safe for concurrent use.
type Builder struct {
	process     *Process
	sampleTypes []*profile.ValueType
	names       []string
	samples     []Sample
	index       map[string]int // in samples, by key
	key         []byte
}

// NewBuilder starts a profile of a process.
func NewBuilder(p *Process, sampleTypes ...*profile.ValueType) *Builder {
	return &Builder{process: p, sampleTypes: sampleTypes, index: map[string]int{}}
}

// Named returns a stand-in address, for any place in a stack, that shows as a function of the given name.
func (b *Builder) Named(function string) uint64 {
	i := slices.Index(b.names, function)
	if i < 0 {
		i, b.names = len(b.names), append(b.names, function)
	}
	return syntheticBase + uint64(i)
}

// Add adds a sample's values to those of its stack and labels. It keeps no reference to the sample.
func (b *Builder) Add(s Sample) {
	b.key = appendKey(append(b.key[:0], byte(s.Kind)), s.Stack, s)
	i, seen := b.index[string(b.key)]
	if !seen {
		i = len(b.samples)
		b.index[string(b.key)] = i
		b.samples = append(b.samples, Sample{slices.Clone(s.Stack), s.Kind, make([]int64, len(b.sampleTypes)), maps.Clone(s.Labels), maps.Clone(s.NumLabels)})
	}
	addValues(b.samples[i].Values, s.Values)
}

// Profile resolves the samples so far, with the mappings that the process had at its last Refresh.
// The caller fills in the period and the time.
func (b *Builder) Profile() *profile.Profile {
	r := newResolver(b.process, b.names)
	for _, t := range b.sampleTypes {
		r.builder.Profile.SampleType = append(r.builder.Profile.SampleType, &profile.ValueType{Type: t.Type, Unit: t.Unit})
	}
	// Stacks that differed only in their wrappers are now the same.
	merged := map[string]*profile.Sample{}
	for _, s := range b.samples {
		locations := r.stack(s.Stack, s.Kind)
		ids := make([]uint64, len(locations))
		for i, l := range locations {
			ids[i] = l.ID
		}
		b.key = appendKey(b.key[:0], ids, s)
		sample := merged[string(b.key)]
		if sample == nil {
			sample = &profile.Sample{Location: locations, Value: make([]int64, len(s.Values)), Label: listed(s.Labels), NumLabel: listed(s.NumLabels)}
			merged[string(b.key)] = sample
			r.builder.Profile.Sample = append(r.builder.Profile.Sample, sample)
		}
		addValues(sample.Value, s.Values)
	}
	return r.builder.Profile
}

func appendKey(key []byte, stack []uint64, s Sample) []byte {
	key = le.AppendUint32(key, uint32(len(stack)))
	for _, addr := range stack {
		key = le.AppendUint64(key, addr)
	}
	if len(s.Labels)+len(s.NumLabels) > 0 {
		key = fmt.Appendf(key, "%q%#v", s.Labels, s.NumLabels) // fmt sorts the keys
	}
	return key
}

func addValues(sums, values []int64) {
	for i := range min(len(sums), len(values)) {
		sums[i] += values[i]
	}
}

func listed[T any](labels map[string]T) map[string][]T {
	if len(labels) == 0 {
		return nil
	}
	lists := make(map[string][]T, len(labels))
	for name, value := range labels {
		lists[name] = []T{value}
	}
	return lists
}
