package fileformat

import (
	"encoding/binary"
	"fmt"

	"github.com/gowhy/gowhy/internal/capture"
)

// The fields of profile.proto that hold repeated fields of their own.
const (
	sampleField   = 2
	locationField = 4
	// locationIDsField is within a sample.
	locationIDsField = 1
)

// prescan applies the limits to an encoded profile before it is parsed, since two bytes
// of it can become a hundred in memory. Data that is not protobuf passes, for the parser to judge.
func prescan(data []byte) error {
	records, numbers := 0, 0
	var err error
	eachField(data, func(field uint64, body []byte) bool {
		if records++; field == sampleField || field == locationField {
			eachField(body, func(inner uint64, packed []byte) bool {
				if field != sampleField || inner > locationIDsField+1 {
					records++ // a label or a line
					return true
				}
				depth := 0
				for _, b := range packed {
					depth += int(^b >> 7) // the last byte of each number
				}
				if numbers += max(depth, 1); depth > capture.MaxStackDepth {
					err = fmt.Errorf("a stack of %d frames is %w of %d", depth, capture.ErrTooLarge, capture.MaxStackDepth)
				}
				return err == nil
			})
		}
		switch {
		case records > capture.MaxRecords:
			err = fmt.Errorf("its number of samples, labels, lines and names is %w of %d", capture.ErrTooLarge, capture.MaxRecords)
		case numbers > capture.MaxFrames:
			err = fmt.Errorf("its number of frames is %w of %d", capture.ErrTooLarge, capture.MaxFrames)
		}
		return err == nil
	})
	return err
}

// skimmedSamples is enough to tell what a profile measures.
const skimmedSamples = 2000

// skim returns an encoded profile without most of its samples, so that a large one is parsed
// in full only once, by whoever uses it. Data that is not whole protobuf is returned as it is.
func skim(data []byte) []byte {
	var kept []byte
	samples := 0
	for rest := data; len(rest) > 0; {
		field, _, size := nextField(rest)
		if size == 0 {
			return data
		}
		if field == sampleField {
			samples++
		}
		if field != sampleField || samples <= skimmedSamples {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	return kept
}

// eachField visits a message's fields until visit returns false or the encoding is invalid.
func eachField(data []byte, visit func(field uint64, body []byte) bool) {
	for {
		field, body, size := nextField(data)
		if size == 0 || !visit(field, body) {
			return
		}
		data = data[size:]
	}
}

// nextField decodes the field that data starts with. Size covers all of it, and is 0 if
// it is invalid. Body is empty for a field that is not length-delimited.
func nextField(data []byte) (field uint64, body []byte, size int) {
	tag, tagSize := binary.Uvarint(data)
	if tagSize <= 0 {
		return 0, nil, 0
	}
	data = data[tagSize:]
	var length, skip uint64
	switch value, n := binary.Uvarint(data); {
	case tag&7 == 1:
		skip = 8
	case tag&7 == 5:
		skip = 4
	case tag&7 == 0 && n > 0:
		skip = uint64(n)
	case tag&7 == 2 && n > 0:
		skip, length = uint64(n), value
	default:
		return 0, nil, 0
	}
	if length > uint64(len(data)) || skip+length > uint64(len(data)) {
		return 0, nil, 0
	}
	return tag >> 3, data[skip : skip+length], tagSize + int(skip+length)
}
