package capture

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/google/pprof/profile"
)

// kernelMapping is the file of the mapping that holds a profile's kernel frames, as perf names it.
const kernelMapping = "[kernel.kallsyms]"

// A NamedFrame is what a text format says of a frame.
type NamedFrame struct {
	Function, File string
	Line           int64
	Kernel         bool
}

// A ProfileBuilder makes a pprof profile out of stacks of names, within the limits.
type ProfileBuilder struct {
	Profile profile.Profile

	kernel    *profile.Mapping
	functions map[NamedFrame]*profile.Function
	locations map[NamedFrame]*profile.Location
	samples   map[string]*profile.Sample
	key       []byte
	frames    int
}

// NewProfileBuilder starts a profile without sample types.
func NewProfileBuilder() *ProfileBuilder {
	b := &ProfileBuilder{
		kernel:    &profile.Mapping{ID: 2, File: kernelMapping, HasFunctions: true},
		functions: map[NamedFrame]*profile.Function{}, locations: map[NamedFrame]*profile.Location{}, samples: map[string]*profile.Sample{},
	}
	// The first mapping is taken for the program's, so the kernel's must not be first.
	b.Profile.Mapping = []*profile.Mapping{{ID: 1, HasFunctions: true}, b.kernel}
	return b
}

// Location returns the one location of a frame.
func (b *ProfileBuilder) Location(f NamedFrame) *profile.Location {
	if l := b.locations[f]; l != nil {
		return l
	}
	whole := NamedFrame{Function: f.Function, File: f.File}
	if b.functions[whole] == nil {
		b.functions[whole] = &profile.Function{ID: uint64(len(b.functions) + 1), Name: f.Function, Filename: f.File}
		b.Profile.Function = append(b.Profile.Function, b.functions[whole])
	}
	l := &profile.Location{ID: uint64(len(b.locations) + 1), Mapping: b.Profile.Mapping[0], Line: []profile.Line{{Function: b.functions[whole], Line: f.Line}}}
	if f.Kernel {
		l.Mapping = b.kernel
	}
	b.locations[f], b.Profile.Location = l, append(b.Profile.Location, l)
	return l
}

// Sample returns the one sample that has this stack, leaf first, and this tag. A new one has no values.
func (b *ProfileBuilder) Sample(stack []*profile.Location, tag string) (*profile.Sample, error) {
	b.key = b.key[:0]
	for _, l := range stack {
		b.key = binary.AppendUvarint(b.key, l.ID)
	}
	b.key = append(append(b.key, 0), tag...)
	if s := b.samples[string(b.key)]; s != nil {
		return s, nil
	}
	switch b.frames += len(stack); {
	case len(stack) > MaxStackDepth:
		return nil, fmt.Errorf("a stack of %d frames is %w of %d", len(stack), ErrTooLarge, MaxStackDepth)
	case b.frames > MaxFrames:
		return nil, fmt.Errorf("its number of frames is %w of %d", ErrTooLarge, MaxFrames)
	case len(b.samples)+len(b.locations) > MaxRecords:
		return nil, fmt.Errorf("its number of stacks and names is %w of %d", ErrTooLarge, MaxRecords)
	}
	s := &profile.Sample{Location: append([]*profile.Location(nil), stack...)}
	b.samples[string(b.key)], b.Profile.Sample = s, append(b.Profile.Sample, s)
	return s, nil
}

// errOverflow refuses weights that no real profile has, and that would wrap around when summed.
var errOverflow = fmt.Errorf("the sum of its weights is %w of 2^62", ErrTooLarge)

const maxWeight = 1 << 62

// converted is the result of recognising a text format: a standard profile in its place.
func converted(p *profile.Profile, warning string) (Recognized, error) {
	var encoded bytes.Buffer
	if err := p.WriteUncompressed(&encoded); err != nil {
		return Recognized{}, err
	}
	return Recognized{Kind: ProfileKind(p, ""), Data: Bytes(encoded.Bytes()), Warning: warning}, nil
}
