package capture

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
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

// headBytes is enough to tell the streamed formats from the rest.
const headBytes = 32

// A Recognized file is either a whole capture or the content of one part.
type Recognized struct {
	Archive *Capture
	Kind    Kind
	Data    Data
	Warning string // set when only some of the file could be kept
}

// Recognize tells from its content what r holds, gzipped or not. The result reads from r,
// or from a temporary file that c owns.
func (c *Capture) Recognize(r *io.SectionReader, name string) (Recognized, error) {
	switch {
	case r.Size() == 0:
		return Recognized{}, errors.New("it is empty")
	case r.Size() > MaxFileBytes:
		return Recognized{}, tooLarge("its size", MaxFileBytes)
	}
	plain, gzipped, err := gunzip(io.NewSectionReader(r, 0, r.Size()))
	if err != nil {
		return Recognized{}, err
	}
	// An error here comes back when the whole is read.
	head, _ := io.ReadAll(io.LimitReader(plain, headBytes))
	archive := bytes.HasPrefix(head, []byte("PK\x03\x04"))
	if !archive && !IsTrace(head) {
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
		found.Archive, err = Read(r)
		return found, err
	}
	found.Kind, found.Data = Trace, Section(r, r.Size())
	return found, nil
}

// recognizeSmall handles the formats that are read whole.
func recognizeSmall(r *io.SectionReader, head []byte, name string) (Recognized, error) {
	if r.Size() > MaxProfileBytes {
		return Recognized{}, fmt.Errorf("it is no trace or capture, and for a profile %w", tooLarge("its size", MaxProfileBytes))
	}
	if bytes.HasPrefix(head, []byte{0xff, 0xfe}) || bytes.HasPrefix(head, []byte{0xfe, 0xff}) {
		return Recognized{}, errors.New("it is UTF-16 text, as PowerShell's > writes it; download it with curl -o, or save it as UTF-8")
	}
	found := Recognized{Kind: Dump, Data: Section(r, r.Size())}
	data, err := Unpack(io.NewSectionReader(r, 0, r.Size()))
	if err != nil {
		return Recognized{}, err
	}
	if len(data) > 0 && !looksLikeProtobuf(data) && IsDump(data) {
		return found, nil
	}
	p, err := parseProfile(data)
	if err != nil {
		return Recognized{}, err
	}
	found.Kind = ProfileKind(p, name)
	return found, nil
}
