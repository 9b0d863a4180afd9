// Package fileformat recognises the files that gowhy is given, and parses them within capture's limits:
// pprof profiles in every encoding, folded stacks and the output of perf script. It only recognises
// goroutine dumps and execution traces, which the analyze packages read.
package fileformat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/gowhy/gowhy/internal/recording"

	"github.com/google/pprof/profile"
	"github.com/gowhy/gowhy/internal/capture"
)

var (
	traceHead = regexp.MustCompile(`^go 1\.\d+ trace\x00`)
	dumpHead  = regexp.MustCompile(`^goroutine \d+ [^\[]*\[.+\]:$`)
)

// IsDump reports whether text holds a goroutine dump, after whatever a program logged before it.
func IsDump(text []byte) bool {
	if !bytes.Contains(text, []byte("]:")) {
		return false
	}
	for line := range bytes.Lines(PlainText(text)) {
		if line = bytes.TrimSpace(line); bytes.HasPrefix(line, []byte("goroutine ")) && dumpHead.Match(line) {
			return true
		}
	}
	return false
}

// IsTrace reports whether head opens an execution trace, of any version.
func IsTrace(head []byte) bool { return traceHead.Match(head) }

// textHeadBytes is enough to get past a text's comments. Those of perf script --header list every CPU.
const textHeadBytes = 256 << 10

// A Recognized file is either a whole capture or the content of one part.
type Recognized struct {
	Archive *capture.Capture
	Kind    capture.Kind
	Data    capture.Data
	Warning string // set when only some of the file could be kept
}

// Recognize tells from its content what r holds, gzipped or not. The result reads from r,
// or from a temporary file that c owns. Folded stacks and perf script's output become pprof profiles.
func Recognize(c *capture.Capture, r *io.SectionReader, name string) (Recognized, error) {
	switch {
	case r.Size() == 0:
		return Recognized{}, errors.New("it is empty")
	case r.Size() > capture.MaxFileBytes:
		return Recognized{}, capture.TooLarge("its size", capture.MaxFileBytes)
	}
	plain, gzipped, err := gunzip(io.NewSectionReader(r, 0, r.Size()))
	if err != nil {
		return Recognized{}, err
	}
	// An error here comes back when the whole is read.
	head, _ := io.ReadAll(io.LimitReader(plain, textHeadBytes))
	archive := bytes.HasPrefix(head, []byte("PK\x03\x04"))
	switch {
	case archive, IsTrace(head):
	case bytes.HasPrefix(head, []byte("PERFILE2")):
		return Recognized{}, errors.New("it is perf's own recording; give its text: perf script -i FILE | gowhy COMMAND -")
	case recording.HasMagic(head):
		return Recognized{}, fmt.Errorf("it is %w, but a recording of topid; 'gowhy view FILE' and 'gowhy replay FILE' read those", ErrForeign)
	case bytes.IndexByte(head, 0) < 0 && isPerfScript(head):
		return readPerfScript(io.MultiReader(bytes.NewReader(head), plain))
	default:
		return recognizeSmall(r, head, name)
	}

	var found Recognized
	if gzipped {
		r, err = c.Spool(io.MultiReader(bytes.NewReader(head), plain))
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && !archive:
			found.Warning = gzipError(err).Error() // the trace's complete generations are still good
		case r == nil:
			return Recognized{}, err
		case err != nil:
			return Recognized{}, gzipError(err)
		}
	}
	if archive {
		found.Archive, err = capture.Read(r)
		return found, err
	}
	found.Kind, found.Data = capture.Trace, capture.Section(r, r.Size())
	return found, nil
}

// recognizeSmall handles the formats that are read whole.
func recognizeSmall(r *io.SectionReader, head []byte, name string) (Recognized, error) {
	if r.Size() > capture.MaxProfileBytes {
		return Recognized{}, fmt.Errorf("it is no trace or capture, and for a profile %w", capture.TooLarge("its size", capture.MaxProfileBytes))
	}
	if bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff}) {
		return Recognized{}, errors.New("it is UTF-16 text, as PowerShell's > writes it; download it with curl -o, or save it as UTF-8")
	}
	found := Recognized{Kind: capture.Dump, Data: capture.Section(r, r.Size())}
	data, err := Unpack(io.NewSectionReader(r, 0, r.Size()))
	if err != nil {
		return Recognized{}, err
	}
	if len(data) > 0 && !looksLikeProtobuf(data) && IsDump(data) {
		return found, nil
	}
	if err := prescan(data); err != nil {
		return Recognized{}, err
	}
	p, err := parseProfile(skim(data))
	if err != nil && !errors.Is(err, capture.ErrTooLarge) {
		if folded, err := readFolded(data); !errors.Is(err, ErrForeign) {
			return folded, err
		}
	}
	if err != nil {
		return Recognized{}, err
	}
	found.Kind = ProfileKind(p, name)
	return found, nil
}

// errOverflow refuses weights that no real profile has, and that would wrap around when summed.
var errOverflow = fmt.Errorf("the sum of its weights is %w of 2^62", capture.ErrTooLarge)

const maxWeight = 1 << 62

// converted is the result of recognising a text format: a standard profile in its place.
func converted(p *profile.Profile, warning string) (Recognized, error) {
	var encoded bytes.Buffer
	if err := p.WriteUncompressed(&encoded); err != nil {
		return Recognized{}, err
	}
	return Recognized{Kind: ProfileKind(p, ""), Data: capture.Bytes(encoded.Bytes()), Warning: warning}, nil
}
