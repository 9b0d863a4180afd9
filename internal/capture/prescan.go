package capture

import (
	"encoding/binary"
	"fmt"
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
				if numbers += max(depth, 1); depth > MaxStackDepth {
					err = fmt.Errorf("a stack of %d frames is %w of %d", depth, ErrTooLarge, MaxStackDepth)
				}
				return err == nil
			})
		}
		switch {
		case records > MaxRecords:
			err = fmt.Errorf("its number of samples, labels, lines and names is %w of %d", ErrTooLarge, MaxRecords)
		case numbers > MaxFrames:
			err = fmt.Errorf("its number of frames is %w of %d", ErrTooLarge, MaxFrames)
		}
		return err == nil
	})
	return err
}

// eachField visits a message's fields until visit returns false or the encoding is invalid.
// Body is empty for a field that is not length-delimited.
func eachField(data []byte, visit func(field uint64, body []byte) bool) {
	for {
		tag, n := binary.Uvarint(data)
		if n <= 0 {
			return
		}
		data = data[n:]
		var size, skip uint64
		switch value, n := binary.Uvarint(data); {
		case tag&7 == 1:
			skip = 8
		case tag&7 == 5:
			skip = 4
		case tag&7 == 0 && n > 0:
			skip = uint64(n)
		case tag&7 == 2 && n > 0:
			skip, size = uint64(n), value
		default:
			return
		}
		if size > uint64(len(data)) || skip+size > uint64(len(data)) || !visit(tag>>3, data[skip:skip+size]) {
			return
		}
		data = data[skip+size:]
	}
}
