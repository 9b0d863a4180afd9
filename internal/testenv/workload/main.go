//go:build linux

// Command workload is a target for tests and benchmarks of looking in from outside. It links no profiler.
//
//	workload MODE
//
// It prints the number of steps that it has done at the start, and again for each line
// of input. It ends with its input. The mode "fixed" begins at the first line, and ends by itself.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	steps, sink atomic.Uint64
	begin       = make(chan struct{}, 1)
)

var modes = map[string]func(){
	"compute": func() { heavy(1) },
	"bursts": func() {
		light(3)
		time.Sleep(1300 * time.Microsecond)
	},
	"long-calls": func() {
		arena, err := syscall.Mmap(-1, 0, 128<<20, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
		check(err)
		check(syscall.Munmap(arena))
	},
	// A goroutine that ends while it is locked takes its thread with it.
	"threads": func() {
		done := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			medium(200)
			close(done)
		}()
		<-done
	},
	"ping-pong": pingPong,
	"fixed": func() {
		<-begin
		for range 50 {
			heavy(600)
			medium(300)
			light(100)
		}
		os.Exit(0)
	},
}

func main() {
	step := modes[os.Args[len(os.Args)-1]]
	if step == nil {
		fmt.Fprintln(os.Stderr, "workload: unknown mode")
		os.Exit(2)
	}
	go func() {
		for ; ; steps.Add(1) {
			step()
		}
	}()
	fmt.Println(0)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		select {
		case begin <- struct{}{}:
		default:
		}
		fmt.Println(steps.Load())
	}
}

// pingPong is the worst case for perf events: two threads that do nothing but wake each other.
func pingPong() {
	var there, back [2]int
	check(syscall.Pipe(there[:]))
	check(syscall.Pipe(back[:]))
	relay := func(from, to int) {
		runtime.LockOSThread()
		for b := []byte{0}; ; steps.Add(1) {
			_, _ = syscall.Write(to, b)
			_, _ = syscall.Read(from, b)
		}
	}
	go relay(there[0], back[1])
	relay(back[0], there[1])
}

// spinRounds takes about 50 µs.
const spinRounds = 30_000

//go:noinline
func heavy(n int) { sink.Add(spin(n)) }

//go:noinline
func medium(n int) { sink.Add(spin(n) + 1) }

//go:noinline
func light(n int) { sink.Add(spin(n) + 2) }

func spin(n int) uint64 {
	x := uint64(n)
	for i := 0; i < n*spinRounds; i++ {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
