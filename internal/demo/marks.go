package demo

import (
	"bytes"
	"fmt"
	"path"
	"reflect"
	"runtime"
)

// FaultLines returns, as file:line, the places that a right diagnosis of the case may name.
func (c Case) FaultLines() []string {
	start := runtime.FuncForPC(reflect.ValueOf(c.start).Pointer())
	file, _ := start.FileLine(start.Entry())
	text, _ := source.ReadFile(path.Base(file))
	return MarkedLines(path.Base(file), text, "// the fault:")
}

// MarkedLines returns, as name:line, the lines of text that hold mark.
func MarkedLines(name string, text []byte, mark string) []string {
	var marked []string
	for i, line := range bytes.Split(text, []byte("\n")) {
		if bytes.Contains(line, []byte(mark)) {
			marked = append(marked, fmt.Sprintf("%s:%d", name, i+1))
		}
	}
	return marked
}
