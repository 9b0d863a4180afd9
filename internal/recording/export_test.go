package recording

import "bytes"

// CopyDistance is the longest damage that a recording without an end is proof against.
const CopyDistance = copyDistance

// SampleBlocks returns where each sample of an intact recording starts and ends.
func SampleBlocks(data []byte) (places [][2]int) {
	s := scanner{file: bytes.NewReader(data), size: int64(len(data))}
	for b := range s.blocks(0, s.size) {
		if b.kind == kindSample {
			places = append(places, [2]int{int(b.at), int(b.at) + b.size})
		}
	}
	return places
}

// Reseal lets edit change each block's kind and payload, and gives the result valid checks.
func Reseal(data []byte, edit func(kind byte, payload []byte) (byte, []byte)) []byte {
	out := []byte(magic)
	s := scanner{file: bytes.NewReader(data), size: int64(len(data))}
	for b := range s.blocks(0, s.size) {
		kind, payload := edit(b.kind, bytes.Clone(b.payload))
		out = appendBlock(out, kind, int64(len(out)), payload)
	}
	return out
}

// HeaderOfVersion returns the payload of a header that has only a version.
func HeaderOfVersion(v int) []byte {
	var c coder
	count(&c, fieldOther, &v)
	return c.data
}
