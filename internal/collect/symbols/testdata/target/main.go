// Target tells the tests what its own runtime says of its addresses, and then waits.
// It prints lines of a key and fields, separated by tabs, up to a line "ready".
package main

import (
	"bufio"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"unsafe"
)

// expand gives an address for each call that is inlined at the last one, as a CPU profile has them.
//
//go:linkname expand runtime/pprof.runtime_expandFinalInlineFrame
func expand(stack []uintptr) []uintptr

var out = bufio.NewWriter(os.Stdout)

func say(fields ...string) {
	for _, f := range fields {
		out.WriteString(f + "\t")
	}
	out.WriteByte('\n')
}

func number(n uintptr) string { return strconv.FormatUint(uint64(n), 10) }

func describe(pc uintptr) string {
	f, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	start := int64(0)
	if field := reflect.ValueOf(f).FieldByName("startLine"); field.IsValid() {
		start = field.Int()
	}
	return f.Function + " " + f.File + ":" + strconv.Itoa(f.Line) + " " + strconv.FormatInt(start, 10)
}

func sayInstructions() {
	const stride = 29
	pc := reflect.ValueOf(sayInstructions).Pointer()
	for runtime.FuncForPC(pc-stride) != nil {
		pc -= stride
	}
	for ; runtime.FuncForPC(pc+1) != nil; pc += stride {
		f := runtime.FuncForPC(pc)
		if _, line := f.FileLine(pc); line == 0 || f.Entry() != runtime.FuncForPC(pc+1).Entry() {
			continue // padding, or no return address
		}
		fields := []string{"pc", number(pc), number(f.Entry())}
		for _, logical := range expand([]uintptr{pc + 1}) {
			fields = append(fields, describe(logical))
		}
		say(fields...)
	}
}

type wide struct {
	FirstOfManyFieldsWithLongNames, SecondOfManyFieldsWithLongNames, ThirdOfManyFieldsWithLongNames int
}

type runner interface{ run() }

// A value's method that is called through an interface gets a wrapper.
type value struct{ a, b int }

//go:noinline
func (v value) run() { outer() }

func outer() { inner() }

func inner() { generic(wide{}) }

//go:noinline
func generic[T any](T) { sayStack() }

//go:noinline
func sayStack() {
	pcs := make([]uintptr, 32)
	for _, pc := range pcs[:runtime.Callers(1, pcs)] {
		say("caller", number(pc), describe(pc))
	}
}

// sayFrameSize measures a frame by the distance between two of them.
//
//go:noinline
func sayFrameSize(above uintptr) {
	var local [5]uintptr
	here := uintptr(unsafe.Pointer(&local))
	if above == 0 {
		sayFrameSize(here)
		return
	}
	pc, _, _, _ := runtime.Caller(1)
	say("frame", number(pc), number(above-here))
}

//go:noinline
func started(done chan bool) { done <- true }

var (
	indirect runner = value{}
	pointer         = &indirect
	load            = func(string) {}
)

func main() {
	if len(os.Args) > 1 {
		sayInstructions()
	}
	(*pointer).run()
	sayFrameSize(0)
	say("pointer", number(uintptr(unsafe.Pointer(&pointer))), number(uintptr(unsafe.Pointer(pointer))))
	done := make(chan bool)
	go started(done)
	<-done
	for libraries := bufio.NewScanner(os.Stdin); ; load(libraries.Text()) {
		say("ready")
		out.Flush()
		if !libraries.Scan() {
			return
		}
	}
}
