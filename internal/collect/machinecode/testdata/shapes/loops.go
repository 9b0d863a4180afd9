// Shapes is built and decoded by the tests. A comment that begins with "want" says what they must find at its line:
// a loop or a ticker, and its function. The loop of the latest "want loop" has code at each line marked "in", and none at "out".
package main

import (
	"os"
	"runtime"
	"sync/atomic"
)

var (
	sink    int
	flag    atomic.Bool
	counter atomic.Int64
	big     [2][4096]int
)

//go:noinline
func work(n int) int { return n + sink }

//go:noinline
func forever() {
	for { // want loop main.forever empty
	}
}

//go:noinline
func foreverCalling() {
	n := work(1) // out

	for { // want loop main.foreverCalling
		work(n) // in
	}
}

//go:noinline
func foreverFirst() {
	for { // want loop main.foreverFirst
		runtime.Gosched() // in
	}
}

//go:noinline
func foreverBreaking(n int) {
	work(n)
	for { // want loop main.foreverBreaking
		if work(n) > 3 { // in
			break
		}
		work(2) // in
	}
	work(3) // out
}

//go:noinline
func foreverReturning(n int) {
	work(n)
	for { // want loop main.foreverReturning
		n = work(n) // in
		if n == 0 {
			return
		}
	}
}

//go:noinline
func spinOnFlag() {
	for !flag.Load() { // want loop main.spinOnFlag empty
	}
}

//go:noinline
func spinOnField(p *struct{ a, b int32 }) {
	for atomic.LoadInt32(&p.a)&3 == 0 && atomic.LoadInt32(&p.b) < 7 { // want loop main.spinOnField empty
	}
}

//go:noinline
func spinThenWork() {
	for { // want loop main.spinThenWork
		for !flag.Load() { // want loop main.spinThenWork empty
		}
		work(1)
	}
}

//go:noinline
func spinOnSwap() {
	for !counter.CompareAndSwap(0, 1) { // want loop main.spinOnSwap
	}
}

type node struct{ next *node }

//go:noinline
func chase(n *node) *node {
	for n.next != nil { // want loop main.chase
		n = n.next
	}
	return n
}

//go:noinline
func scan(s []byte) int {
	i := 0
	for s[i] != 0 { // want loop main.scan
		i++
	}
	return i
}

//go:noinline
func halve(x float64) float64 {
	for x > 1 { // want loop main.halve
		x /= 3
	}
	return x
}

//go:noinline
func threeClause(n int) int {
	total := work(0)
	limit := work(n)
	for i := 0; i < limit; i++ { // want loop main.threeClause
		total += work(i) // in
	}
	return work(total) // out
}

//go:noinline
func ranges(s []int, m map[int]int, c chan int, text string) {
	for _, v := range s { // want loop main.ranges
		work(v) // in
	}
	for k := range m { // want loop main.ranges
		work(k) // in
	}
	for v := range c { // want loop main.ranges
		work(v) // in
	}
	for _, r := range text { // want loop main.ranges
		work(int(r)) // in
	}
}

//go:noinline
func selecting(a, b chan int) {
	n := work(0)
	for { // want loop main.selecting
		select { // in
		case v := <-a:
			n += work(v) // in
		case <-b:
			work(n) // out
			return
		}
	}
}

//go:noinline
func selectingDefault(done chan int) {
	for { // want loop main.selectingDefault
		select {
		case <-done: // in
			return
		default:
		}
	}
}

//go:noinline
func labelled(rows [][]int) {
next:
	for _, row := range rows { // want loop main.labelled
		for _, v := range row { // want loop main.labelled
			if work(v) == 0 { // in
				continue next
			}
		}
		work(1) // out
	}
}

//go:noinline
func switching(codes []int) {
	for _, code := range codes { // want loop main.switching
		switch code {
		case 0:
			work(10) // in
		case 1:
			work(11)
		case 2:
			work(12)
		case 3:
			work(13) // out
			return
		case 4:
			work(14)
		case 5:
			work(15)
		case 6:
			panic("six") // out
		case 7:
			work(17)
		case 8:
			work(18) // in
		}
	}
}

func inlinedSum(s []int) (total int) {
	for i := 0; i < len(s); i++ { // want loop main.inlinedSum
		total += s[i] // in
	}
	return total
}

func inlinedStep(n int) {
	if n > 0 {
		work(n)
	}
}

//go:noinline
func inlining(rows [][]int) {
	for i := 0; i < len(rows); i++ { // want loop main.inlining
		sink += inlinedSum(rows[i]) // in
	}
	for { // want loop main.inlining
		inlinedStep(sink) // in
	}
}

func inlinedSpin() {
	for counter.Load() == 0 { // want loop main.inlinedSpin empty
	}
}

//go:noinline
func onlySpins() {
	work(1)
	inlinedSpin()
}

//go:noinline
func onlyAdds() {
	for { // want loop main.onlyAdds
		counter.Add(1) // in
	}
}

// noLoop has cycles in its machine code: to grow its stack, to clear and copy, to look types up, and on arm64 to add atomically.
//
//go:noinline
func noLoop(n int, v interface{}) {
	var local [1024]int
	local[n] = work(n)
	big[0] = big[1]
	switch v := v.(type) {
	case error:
		work(len(v.Error()))
	case interface{ Len() int }:
		work(v.Len() + v.(interface{ Cap() int }).Cap())
	}
	counter.Add(int64(local[sink]))
}

func main() {
	if len(os.Args) == 2 {
		go spinOnFlag()
		go tickInLoop(1)
		os.Stdout.WriteString("ready\n")
		os.Stdin.Read(make([]byte, 1)) // It ends with its input.
	}
	if len(os.Args) < 3 {
		return
	}
	for _, f := range []interface{}{ // want loop main.main
		forever, foreverCalling, foreverFirst, foreverBreaking, foreverReturning, spinOnField, spinThenWork, spinOnSwap, chase, scan,
		halve, threeClause, ranges, selecting, selectingDefault, labelled, switching, inlining, onlySpins, onlyAdds, noLoop,
		deferred, stopped, stoppedInClosure, stoppedByValue, variable, besideAnother, timer,
	} {
		println(f)
	}
}
