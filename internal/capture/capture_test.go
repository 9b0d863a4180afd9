package capture

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

func section(b []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}

func ownProfile(t testing.TB, name string, debug int) []byte {
	var b bytes.Buffer
	if err := pprof.Lookup(name).WriteTo(&b, debug); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func gzipped(b []byte) []byte {
	var out bytes.Buffer
	zw, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = zw.Write(b)
	_ = zw.Close()
	return out.Bytes()
}

func zipped(files ...string) []byte {
	var b bytes.Buffer
	zw := zip.NewWriter(&b)
	for i := 0; i < len(files); i += 2 {
		w, _ := zw.Create(files[i])
		_, _ = io.WriteString(w, files[i+1])
	}
	_ = zw.Close()
	return b.Bytes()
}

func content(p *Part) (string, error) {
	r, err := p.Data()
	if err != nil {
		return "", err
	}
	b, err := io.ReadAll(r)
	return string(b), err
}

func TestDamageToOnePartSparesTheOthers(t *testing.T) {
	c := New("target")
	c.Add(Part{Kind: Trace, Data: Bytes([]byte("first part"))})
	c.Add(Part{Kind: "from-a-later-release", Data: Bytes([]byte("second part"))})
	var archive bytes.Buffer
	if err := c.Write(&archive); err != nil {
		t.Fatal(err)
	}
	// Finding the text shows that it is stored uncompressed, too.
	back, err := Read(section(bytes.Replace(archive.Bytes(), []byte("first part"), []byte("FIRST part"), 1)))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := content(back.Parts[0]); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("damaged part: %v", err)
	}
	if got, err := content(back.Parts[1]); got != "second part" {
		t.Errorf("intact part: %q, %v", got, err)
	}
	archive.Reset()
	if err := back.Write(&archive); err != nil {
		t.Fatal(err)
	}
	if again, err := Read(section(archive.Bytes())); err != nil || len(again.Parts) != 1 || len(again.Notes) != 1 {
		t.Errorf("saved again: %+v, %v", again, err)
	}
}

func TestRepackedArchiveOpens(t *testing.T) {
	c, err := Read(section(zipped(manifestFile, `{"version":1,"new_field":1,"parts":[{"file":"a","kind":"trace"},{"file":"b","kind":"cpu"}]}`, "a", "deflated", "stray", "x")))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if got, err := content(c.Parts[0]); got != "deflated" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := content(c.Parts[1]); err == nil || !strings.Contains(err.Error(), "lacks it") {
		t.Errorf("missing entry: %v", err)
	}
}

// The file was written by the first release, and every later one must read all of it.
func TestVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.gowhy")
	if err != nil {
		t.Fatal(err)
	}
	c, err := Read(section(data))
	if err != nil {
		t.Fatal(err)
	}
	if p := c.Process; c.Version != 1 || !c.Live || p.PID == 0 || p.Started.IsZero() || p.Module == "" || len(c.Sources) != 7 {
		t.Errorf("manifest: %+v", c)
	}
	for _, kind := range []Kind{CPU, Heap, Goroutine, Block, Mutex, Trace, Counters} {
		if len(c.Of(kind)) == 0 {
			t.Errorf("no %s part", kind)
		}
	}
	for _, p := range c.Parts {
		r, err := p.Data()
		switch {
		case err != nil:
		case p.Kind == Counters:
			var readings []Reading
			if readings, err = p.Readings(); err == nil && (len(readings) < 2 || readings[1].CPUSeconds == 0 || readings[1].IO == nil) {
				t.Errorf("readings: %+v", readings)
			}
		default:
			var found Recognized
			if found, err = c.Recognize(r, p.File); err == nil && found.Kind != p.Kind {
				t.Errorf("%s reads as %s", p.File, found.Kind)
			}
		}
		if err != nil {
			t.Errorf("%s: %v", p.File, err)
		}
	}
}

func TestRecognizeByContent(t *testing.T) {
	trace := []byte("go 1.26 trace\x00\x00\x00rest")
	windows := func(b []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n"))...)
	}
	for name, c := range map[string]struct {
		data []byte
		want Kind
	}{
		"heap":                   {ownProfile(t, "heap", 0), Heap},
		"heap as text":           {ownProfile(t, "heap", 1), Heap},
		"goroutine":              {ownProfile(t, "goroutine", 0), Goroutine},
		"goroutine from Windows": {windows(ownProfile(t, "goroutine", 1)), Goroutine},
		"dump":                   {ownProfile(t, "goroutine", 2), Dump},
		"dump from Windows":      {windows(ownProfile(t, "goroutine", 2)), Dump},
		"dump after a panic":     {gzipped(append([]byte("panic: oops\n\n"), ownProfile(t, "goroutine", 2)...)), Dump},
		"dump after a long log":  {append(bytes.Repeat([]byte("log line\n"), 20_000), ownProfile(t, "goroutine", 2)...), Dump},
		"trailing spaces":        {bytes.ReplaceAll(ownProfile(t, "goroutine", 1), []byte("\n"), []byte("  \n")), Goroutine},
		"block":                  {ownProfile(t, "block", 0), Block},
		"mutex":                  {ownProfile(t, "mutex", 0), Mutex},
		"threads":                {ownProfile(t, "threadcreate", 0), Other},
		"trace":                  {trace, Trace},
		"gzipped trace":          {gzipped(trace), Trace},
	} {
		holder := New()
		if found, err := holder.Recognize(section(c.data), name); err != nil || found.Kind != c.want {
			t.Errorf("%s: %q, %v", name, found.Kind, err)
		}
		_ = holder.Close()
	}
}

func TestTextProfileKeepsItsNames(t *testing.T) {
	p, err := DecodeProfile(bytes.NewReader(ownProfile(t, "goroutine", 1)))
	if err != nil || !strings.Contains(p.String(), "capture.TestTextProfileKeepsItsNames") {
		t.Errorf("%v\n%v", err, p)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	heap := ownProfile(t, "heap", 0)
	plain, _ := Unpack(bytes.NewReader(heap))
	archive := zipped(manifestFile, `{"version":1}`)
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":         {nil, "is empty"},
		"empty gzip":    {gzipped(nil), "is empty"},
		"cut gzip":      {heap[:len(heap)/2], "cut short"},
		"cut protobuf":  {plain[:len(plain)-3], "cut or damaged profile"},
		"twice gzipped": {gzipped(heap), "gzipped twice"},
		"recording":     {[]byte("topid recording\n\xf5g"), "gowhy replay"},
		"prose":         {[]byte("Dear reader,\nthis is no profile.\n"), "not a profile"},
		"HTML":          {[]byte("\n<!DOCTYPE html><title>Log in</title>"), "HTML page"},
		"UTF-16":        {[]byte("\xff\xfeg\x00o\x00"), "UTF-16"},
		"other zip":     {zipped("readme", "hello"), "not a gowhy capture"},
		"cut capture":   {archive[:len(archive)-10], "cut short"},
		"bad manifest":  {zipped(manifestFile, `{"version":1,`), "manifest is damaged"},
		"null part":     {zipped(manifestFile, `{"version":1,"parts":[null]}`), "manifest is damaged"},
		"too new":       {zipped(manifestFile, `{"version":2,"parts":"of another shape"}`), "version 2 capture, and this gowhy reads up to version 1"},
	} {
		if _, err := New().Recognize(section(c.data), name); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	// Gzip members can be joined, so a small one repeated makes a large file cheaply.
	zeros := bytes.Repeat(gzipped(make([]byte, 8<<20)), 40)
	leaf := &profile.Location{ID: 1}
	deep := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu"}}, Location: []*profile.Location{leaf}, Sample: []*profile.Sample{{Value: []int64{1}}}}
	for range MaxStackDepth + 1 {
		deep.Sample[0].Location = append(deep.Sample[0].Location, leaf)
	}
	var deepData bytes.Buffer
	if err := deep.Write(&deepData); err != nil {
		t.Fatal(err)
	}
	for want, r := range map[string]*io.SectionReader{
		"decompressed size": section(zeros),
		"compression ratio": section(append(gzipped([]byte("go 1.26 trace\x00\x00\x00")), zeros...)),
		"samples, labels":   section(bytes.Repeat([]byte{0x12, 0}, MaxRecords+1)),
		"10001 frames":      section(deepData.Bytes()),
		"for a profile":     io.NewSectionReader(strings.NewReader("text"), 0, MaxProfileBytes+1),
		"32 GB":             io.NewSectionReader(strings.NewReader("text"), 0, MaxFileBytes+1),
	} {
		c := New()
		if _, err := c.Recognize(r, ""); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want the limit on %s", err, want)
		}
		_ = c.Close()
	}
}

func FuzzRecognize(f *testing.F) {
	plain, _ := Unpack(bytes.NewReader(ownProfile(f, "goroutine", 0)))
	for _, seed := range [][]byte{plain, ownProfile(f, "goroutine", 1), ownProfile(f, "mutex", 1), zipped(manifestFile, `{"version":1}`)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c := New()
		defer c.Close()
		if found, err := c.Recognize(section(data), ""); err == nil && found.Archive == nil && found.Data == nil {
			t.Error("recognised as nothing")
		}
	})
}
