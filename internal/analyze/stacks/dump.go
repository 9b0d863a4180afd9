package stacks

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Goroutine is one entry of a goroutine dump.
type Goroutine struct {
	Stack     Stack
	Wait      Wait
	CreatedBy *Frame // nil for the main goroutine
}

var (
	dumpHeader   = regexp.MustCompile(`^goroutine (\d+) [^\[]*\[([^\],]+).*\]:$`)
	dumpPosition = regexp.MustCompile(`^(\S.*?):(\d+)(?: \+0x[0-9a-f]+| [a-z]+=0x[0-9a-f]+)*$`)
)

// ParseDump reads goroutines as a panic or ?debug=2 prints them. Lines that belong
// to no goroutine, such as log output around the dump, are passed over.
// Of several dumps in one text, it returns the last.
func ParseDump(text []byte, maxDepth int) ([]Goroutine, error) {
	var (
		all      []Goroutine
		reasons  []string
		previous string // the line before, which names the function if this one is a position
		done     = true // the current goroutine's own frames are over
		ids      = map[string]bool{}
		interned = map[Frame]*Frame{}
	)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		name := previous
		previous = line
		if strings.HasPrefix(line, "goroutine ") {
			if m := dumpHeader.FindStringSubmatch(line); m != nil {
				// Goroutine 0 is each thread's own, so only the others are unique.
				if ids[m[1]] && m[1] != "0" {
					all, reasons, ids = nil, nil, map[string]bool{}
				}
				ids[m[1]] = true
				all, reasons, done = append(all, Goroutine{}), append(reasons, m[2]), false
			}
			continue
		}
		done = done || strings.HasPrefix(line, "[originating from goroutine")
		creator, isCreator := strings.CutPrefix(name, "created by ")
		open := strings.LastIndexByte(name, '(')
		if done || !isCreator && (open <= 0 || !strings.HasSuffix(name, ")")) {
			continue
		}
		m := dumpPosition.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		f := Frame{File: m[1]}
		f.Line, _ = strconv.Atoi(m[2])
		if isCreator {
			f.Function, _, _ = strings.Cut(creator, " in goroutine ")
		} else {
			f.Function = name[:open]
		}
		if interned[f] == nil {
			interned[f] = &f
		}
		switch g := &all[len(all)-1]; {
		case isCreator:
			g.CreatedBy, done = interned[f], true
		case len(g.Stack) >= maxDepth:
			return nil, fmt.Errorf("a stack is over the limit of %d frames", maxDepth)
		default:
			g.Stack = append(g.Stack, interned[f])
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it lists no goroutine")
	}
	for i := range all {
		all[i].Wait = WaitOf(reasons[i], all[i].Stack)
	}
	return all, nil
}
