package recording

import (
	"errors"
	"fmt"
	"strings"
)

// An upload keeps a copy of a recording on a server:
//
//	POST /TAG/RUN/samples?offset=N
//	Content-Type: application/x-topid-recording
//
// The body is the recording's bytes from offset N, in whole blocks. The server
// answers 204 once they are on its disk. Those that it has already it compares
// and does not write again, so a client that had no answer simply repeats its
// request, and a block that a kill cut short is completed by that. The server
// keeps no state but the file. It answers 409 if the file is shorter than N or
// holds other bytes, and 413 if the run has grown too large; the client then
// starts a new run.
const (
	UploadType   = "application/x-topid-recording"
	UploadSuffix = "/samples"

	// MaxUpload is the largest body. Any one block fits.
	MaxUpload = 16 << 20

	// UsualUpload is the most that topid sends at once, unless one block is larger.
	UsualUpload = 128 << 10

	maxNameLength = 64
)

// CheckName says why a name will not do for a tag or a run. One that passes is
// safe in a path and in a URL.
func CheckName(name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if name == "" || len(name) > maxNameLength || !strings.Contains(alphanumeric, name[:1]) || strings.Trim(name, alphanumeric+"._-") != "" {
		return fmt.Errorf("want up to %d letters, digits, dots, dashes and underscores, starting with a letter or digit", maxNameLength)
	}
	return nil
}

// CheckUpload says why data is not a recording's whole blocks from an offset on.
func CheckUpload(data []byte, offset int64) error {
	if offset == 0 {
		if !HasMagic(data) {
			return errors.New("it does not start as a recording does")
		}
		data, offset = data[len(magic):], int64(len(magic))
	}
	for len(data) > 0 {
		b, ok := parseBlock(data)
		if !ok || b.written != offset {
			return fmt.Errorf("there is no intact block at offset %d", offset)
		}
		data, offset = data[b.size:], offset+int64(b.size)
	}
	return nil
}

// WholeBlocks returns how much of data, which starts with a block or with the
// magic, is whole blocks. If not even one is whole, it returns the size of that.
func WholeBlocks(data []byte) (n int) {
	if HasMagic(data) {
		n = len(magic)
	}
	for first := true; ; first = false {
		b, _ := parseBlock(data[n:min(n+maxBlockHead, len(data))])
		switch {
		case b.size == 0 || n+b.size > len(data) && !first:
			return n
		case n+b.size > len(data):
			return n + b.size
		}
		n += b.size
	}
}
