package agent

// The standard library keeps its pprof decoder to itself, so this file reads as much of
// profile.proto as it takes to subtract two profiles that the runtime has just written.

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Field numbers of profile.proto.
const (
	profileSample, profileLocation, profileDuration = 2, 4, 10
	sampleLocations, sampleValues, sampleLabel      = 1, 2, 3
	locationID, locationAddress, locationLine       = 1, 3, 4
	lineNumber                                      = 2
	labelNumber                                     = 3
)

// The two wire types that profiles use.
const wireVarint, wireBytes = 0, 2

// A field is a number or, if data is not nil, a string, message or packed list.
type field struct {
	id    uint64
	value uint64
	data  []byte
}

type message []field

// parse returns the fields of a message, up to the first that is malformed.
func parse(b []byte) (m message) {
	for len(b) > 0 {
		tag, n := binary.Uvarint(b)
		if n <= 0 {
			break
		}
		value, size := binary.Uvarint(b[n:])
		if size <= 0 {
			break
		}
		f := field{id: tag >> 3, value: value}
		if b = b[n+size:]; tag&7 == wireBytes && value <= uint64(len(b)) {
			f.data, b = b[:value], b[value:]
		} else if tag&7 != wireVarint {
			break
		}
		m = append(m, f)
	}
	return m
}

func (m message) encode() []byte {
	b := []byte{}
	for _, f := range m {
		if f.data == nil {
			b = binary.AppendUvarint(binary.AppendUvarint(b, f.id<<3|wireVarint), f.value)
		} else {
			b = append(binary.AppendUvarint(binary.AppendUvarint(b, f.id<<3|wireBytes), uint64(len(f.data))), f.data...)
		}
	}
	return b
}

// numbers returns the values of a field, which may be repeated or packed.
func (m message) numbers(id uint64) (all []uint64) {
	for _, f := range m {
		if f.id != id {
			continue
		}
		if f.data == nil {
			all = append(all, f.value)
		}
		for b := f.data; len(b) > 0; {
			value, n := binary.Uvarint(b)
			if n <= 0 {
				break
			}
			all, b = append(all, value), b[n:]
		}
	}
	return all
}

// inner returns the messages in a field.
func (m message) inner(id uint64) (all []message) {
	for _, f := range m {
		if f.id == id {
			all = append(all, parse(f.data))
		}
	}
	return all
}

func (m message) without(ids ...uint64) message {
	return slices.DeleteFunc(slices.Clone(m), func(f field) bool { return slices.Contains(ids, f.id) })
}

// A total is the values of the samples that have one stack and, in a heap profile, one size of object.
type total struct {
	sample message // the first of them
	values []uint64
}

// totals sums a profile's samples under keys that hold in any profile of this process, as its ids do not.
func totals(profile message) (byKey map[string]*total, order []string) {
	places := map[uint64]string{}
	for _, l := range profile.inner(profileLocation) {
		// Calls that were inlined share an address.
		place := fmt.Sprint(l.numbers(locationAddress))
		for _, line := range l.inner(locationLine) {
			place += fmt.Sprint(line.numbers(lineNumber))
		}
		for _, id := range l.numbers(locationID) {
			places[id] = place
		}
	}
	byKey = map[string]*total{}
	for _, s := range profile.inner(profileSample) {
		var key []byte
		for _, id := range s.numbers(sampleLocations) {
			key = append(append(key, places[id]...), ' ')
		}
		for _, label := range s.inner(sampleLabel) {
			key = fmt.Append(key, label.numbers(labelNumber))
		}
		if t := byKey[string(key)]; t != nil {
			t.add(s.numbers(sampleValues), 1)
		} else {
			byKey[string(key)], order = &total{s, s.numbers(sampleValues)}, append(order, string(key))
		}
	}
	return byKey, order
}

func (t *total) add(values []uint64, sign int64) {
	for i := range min(len(values), len(t.values)) {
		t.values[i] += uint64(sign * int64(values[i]))
	}
}

// subtract returns the later profile less the earlier, every stack of which it must still have.
func subtract(later, earlier io.Reader, between time.Duration) ([]byte, error) {
	after, errAfter := unzip(later)
	before, errBefore := unzip(earlier)
	if err := errors.Join(errAfter, errBefore); err != nil {
		return nil, fmt.Errorf("cannot read the runtime's profile: %w", err)
	}
	old, _ := totals(before)
	now, order := totals(after)
	change := append(after.without(profileSample, profileDuration), field{id: profileDuration, value: uint64(between)})
	for _, key := range order {
		t := now[key]
		if was := old[key]; was != nil {
			t.add(was.values, -1)
		}
		if !slices.ContainsFunc(t.values, func(v uint64) bool { return v != 0 }) {
			continue
		}
		sample := t.sample.without(sampleValues)
		for _, v := range t.values {
			sample = append(sample, field{id: sampleValues, value: v})
		}
		change = append(change, field{id: profileSample, data: sample.encode()})
	}
	var out bytes.Buffer
	zw, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, err := zw.Write(change.encode())
	err = errors.Join(err, zw.Close())
	return out.Bytes(), err
}

func unzip(r io.Reader) (message, error) {
	zr, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	b, err := io.ReadAll(zr)
	return parse(b), err
}
