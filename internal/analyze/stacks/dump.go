package stacks

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/fileformat"
)

// A Goroutine is one entry of a goroutine dump.
type Goroutine struct {
	Stack     Stack
	Wait      Wait
	State     string // as the header has it: running, chan receive, IO wait
	CreatedBy *Frame // nil for the main goroutine
}

// A Dump is goroutines as a panic or ?debug=2 prints them.
type Dump struct {
	Goroutines []Goroutine
	// Skipped is the lines in the midst of a goroutine's frames that are no part of them.
	// What a program logged before and after the dump does not count.
	Skipped fileformat.SkippedLines
}

var (
	dumpHeader   = regexp.MustCompile(`^goroutine (\d+) [^\[]*\[([^\],]+).*\]:$`)
	dumpPosition = regexp.MustCompile(`^(\S.*?):(\d+)(?: \+0x[0-9a-f]+| [a-z]+=0x[0-9a-f]+)*$`)
	// dumpRemark matches what the runtime says between frames.
	dumpRemark = regexp.MustCompile(`^(\.\.\..* elided\.\.\.|non-Go function|pc=0x[0-9a-f]+|goroutine running on other thread.*)$`)
)

// ParseDump returns the goroutines of ReadDump.
func ParseDump(text []byte, maxDepth int) ([]Goroutine, error) {
	d, err := ReadDump(text, maxDepth)
	return d.Goroutines, err
}

// ReadDump reads a dump out of whatever is around it. Of several dumps in one text, it returns the last.
func ReadDump(text []byte, maxDepth int) (Dump, error) {
	r := dumpReader{done: true, ids: map[string]bool{}, interned: map[Frame]*Frame{}}
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		if line = strings.TrimSpace(line); line == "" || fileformat.IsComment([]byte(line)) && !dumpPosition.MatchString(line) {
			continue
		}
		r.read(line, number)
		if n := len(r.Goroutines); n > 0 && len(r.Goroutines[n-1].Stack) > maxDepth {
			return Dump{}, fmt.Errorf("a stack is over the limit of %d frames", maxDepth)
		}
	}
	if len(r.Goroutines) == 0 {
		return Dump{}, errors.New("it lists no goroutine")
	}
	for i := range r.Goroutines {
		g := &r.Goroutines[i]
		g.Wait = WaitOf(g.State, g.Stack)
	}
	return r.Dump, nil
}

type dumpReader struct {
	Dump
	ids      map[string]bool
	interned map[Frame]*Frame
	done     bool // the current goroutine's own frames are over

	call     string // the last line that names a function, until its position follows
	callLine int
	// strays are lines that count as skipped if more of the dump follows them.
	strays []int
}

func (r *dumpReader) read(line string, number int) {
	switch header := r.header(line); {
	case header != nil:
		r.dropCall()
		r.countStrays()
		// Goroutine 0 is each thread's own, so only the others are unique.
		if r.ids[header[1]] && header[1] != "0" {
			r.Dump, r.ids = Dump{}, map[string]bool{}
		}
		r.ids[header[1]], r.done = true, false
		r.Goroutines = append(r.Goroutines, Goroutine{State: header[2]})
	case r.done:
	case strings.HasPrefix(line, "[originating from goroutine"):
		r.done = true
	case strings.HasPrefix(line, "created by "), strings.HasSuffix(line, ")") && strings.LastIndexByte(line, '(') > 0:
		r.dropCall()
		r.call, r.callLine = line, number
	default:
		if position := dumpPosition.FindStringSubmatch(line); position != nil && r.call != "" {
			r.countStrays()
			r.addFrame(position[1], position[2])
		} else if !dumpRemark.MatchString(line) {
			r.strays = append(r.strays, number)
		}
	}
}

func (r *dumpReader) header(line string) []string {
	if !strings.HasPrefix(line, "goroutine ") {
		return nil
	}
	return dumpHeader.FindStringSubmatch(line)
}

// dropCall gives up on a function whose position never came.
func (r *dumpReader) dropCall() {
	if r.call != "" {
		r.call, r.strays = "", append(r.strays, r.callLine)
	}
}

func (r *dumpReader) countStrays() {
	slices.Sort(r.strays)
	for _, number := range r.strays {
		r.Skipped.Add(number)
	}
	r.strays = r.strays[:0]
}

func (r *dumpReader) addFrame(file, line string) {
	f := Frame{File: file}
	f.Line, _ = strconv.Atoi(line)
	creator, isCreator := strings.CutPrefix(r.call, "created by ")
	if isCreator {
		f.Function, _, _ = strings.Cut(creator, " in goroutine ")
	} else {
		f.Function = r.call[:strings.LastIndexByte(r.call, '(')]
	}
	if r.call = ""; r.interned[f] == nil {
		r.interned[f] = &f
	}
	if g := &r.Goroutines[len(r.Goroutines)-1]; isCreator {
		g.CreatedBy, r.done = r.interned[f], true
	} else {
		g.Stack = append(g.Stack, r.interned[f])
	}
}
