package fileformat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/pprofbuild"
)

// ErrForeign marks content that is none of the formats that gowhy reads.
var ErrForeign = errors.New("not a profile, execution trace, goroutine dump, folded stacks, perf script output or gowhy capture")

// DecodeProfile reads a pprof profile in any of its encodings, within the limits.
func DecodeProfile(r io.Reader) (*profile.Profile, error) {
	data, err := Unpack(r)
	if err != nil {
		return nil, err
	}
	return parseProfile(data)
}

func parseProfile(data []byte) (p *profile.Profile, err error) {
	switch {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case isGzip(data): // the library would decompress this without any limit
		return nil, errors.New("it is gzipped twice; gunzip it once")
	case IsHTML(data):
		return nil, fmt.Errorf("it is an HTML page, %w", ErrForeign)
	}
	defer func() {
		if recover() != nil { // the library's parsers of the old formats index without checking
			p, err = nil, errors.New("it is a damaged profile")
		}
	}()
	text := textProfileHead.Match(data[:min(len(data), textHeadBytes)])
	if text {
		data = PlainText(data)
		data = data[textProfileHead.FindSubmatchIndex(data)[2]:]
	}
	if err := prescan(data); err != nil {
		return nil, err
	}
	if text && bytes.Count(data, []byte(" 0x")) > capture.MaxRecords {
		return nil, fmt.Errorf("its number of frames is %w of %d for a text profile", capture.ErrTooLarge, capture.MaxRecords)
	}
	p, err = profile.ParseData(data)
	switch {
	case err != nil && (text || looksLikeProtobuf(data)):
		return nil, errors.New("it is a cut or damaged profile")
	case err != nil || len(p.SampleType) == 0:
		return nil, fmt.Errorf("it is %w", ErrForeign)
	}
	if text {
		nameFromComments(p, data)
	}
	return p, checkDepth(p)
}

// textProfileHead matches the first line of what the endpoints write for ?debug=1, below any comments.
var textProfileHead = regexp.MustCompile(`^(?:\x{FEFF})?\s*(?:(?:#|//)[^\r\n]*[\r\n]\s*)*(heap profile: |\w+ profile: total \d|--- (?:contention:|mutex:|contentionz |threadz ))`)

// looksLikeProtobuf reports whether data is binary and opens with a field of profile.proto.
func looksLikeProtobuf(data []byte) bool {
	head := data[:min(len(data), 64)]
	binary := !utf8.Valid(head) || bytes.ContainsAny(head, "\x00\x01\x02\x03\x04\x08")
	return binary && bytes.IndexByte([]byte{0x0a, 0x12, 0x1a, 0x22, 0x32, 0x48, 0x5a}, data[0]) >= 0
}

// IsHTML reports whether head opens a web page.
func IsHTML(head []byte) bool {
	head = bytes.ToLower(bytes.TrimLeft(head[:min(len(head), 512)], "\ufeff \t\r\n"))
	return bytes.HasPrefix(head, []byte("<")) &&
		(bytes.Contains(head, []byte("<html")) || bytes.Contains(head, []byte("<!doctype")) || bytes.Contains(head, []byte("<body")))
}

// PlainText removes a byte-order mark and the spaces at the ends of lines, and makes every line end a newline.
func PlainText(data []byte) []byte {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	plain := make([]byte, 0, len(data)+1)
	for line := range bytes.Lines(data) {
		plain = append(append(plain, bytes.TrimRight(line, " \t\r\n")...), '\n')
	}
	return plain
}

func checkDepth(p *profile.Profile) error {
	total := 0
	for _, s := range p.Sample {
		depth := 0
		for _, l := range s.Location {
			depth += max(1, len(l.Line))
		}
		if depth > capture.MaxStackDepth {
			return fmt.Errorf("a stack of %d frames is %w of %d", depth, capture.ErrTooLarge, capture.MaxStackDepth)
		}
		if total += depth; total > capture.MaxFrames {
			return fmt.Errorf("its number of frames is %w of %d", capture.ErrTooLarge, capture.MaxFrames)
		}
	}
	return nil
}

// frameComment matches a frame as the text profiles print it: "# 0xADDRESS function+0xOFFSET file:line".
var frameComment = regexp.MustCompile(`(?m)^#\s+0x([0-9a-f]+)\s+(\S.*?)\+0x[0-9a-f]+\s+(\S.*):(\d+)\s*$`)

// nameFromComments gives a text profile its symbols, which the library skips as comments.
// Both sides use the return address minus one.
func nameFromComments(p *profile.Profile, text []byte) {
	b := pprofbuild.New(p)
	locations := make(map[uint64]*profile.Location, len(p.Location))
	for _, l := range p.Location {
		locations[l.Address] = l
	}
	for _, m := range frameComment.FindAllSubmatch(text, -1) {
		address, _ := strconv.ParseUint(string(m[1]), 16, 64)
		line, _ := strconv.ParseInt(string(m[4]), 10, 64)
		if l := locations[address]; l != nil && len(l.Line) == 0 {
			f := b.Function(profile.Function{Name: string(m[2]), Filename: string(m[3])})
			l.Line = []profile.Line{{Function: f, Line: line}}
		}
	}
}

// ProfileKind tells what a profile measures. The name of its file only settles
// whether a profile without samples is a block or a mutex profile.
func ProfileKind(p *profile.Profile, name string) capture.Kind {
	has := func(sampleType string) bool {
		for _, t := range p.SampleType {
			if t.Type == sampleType {
				return true
			}
		}
		return false
	}
	switch {
	case has("cpu"), has("samples") && p.PeriodType != nil && p.PeriodType.Type == "cpu":
		return capture.CPU
	case has("inuse_space"), has("alloc_space"), has("space"):
		return capture.Heap
	case has("goroutine"), has("goroutines"):
		return capture.Goroutine
	case has("delay") && blamesUnlock(p), has("delay") && len(p.Sample) == 0 && strings.Contains(name, "mutex"):
		return capture.Mutex
	case has("delay"):
		return capture.Block
	case has("time"), has("wallclock"):
		return capture.Wall
	}
	return capture.Other
}

// blamesUnlock reports whether stacks end in an unlock, as those of a mutex profile do.
func blamesUnlock(p *profile.Profile) bool {
	for _, s := range p.Sample {
		if len(s.Location) == 0 {
			continue
		}
		for _, line := range s.Location[0].Line {
			if line.Function != nil && strings.HasSuffix(strings.ToLower(line.Function.Name), "unlock") {
				return true
			}
		}
	}
	return false
}
