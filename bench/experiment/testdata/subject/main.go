// Command subject is the programs that the tests and benchmarks of experiments measure. It needs Linux.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/pprof/profile"
)

func main() {
	modes := map[string]func(){"compute": compute, "burn": burn, "jobs": jobs, "pool": pool, "serve": serve}
	if len(os.Args) < 2 || modes[os.Args[1]] == nil {
		log.Fatal("usage: subject compute|burn|jobs|pool|serve [flags]")
	}
	modes[os.Args[1]]()
}

func parse() { _ = flag.CommandLine.Parse(os.Args[2:]) }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var sink atomic.Uint64

// work takes a nanosecond or two for each round.
func work(rounds int) {
	x := uint64(1)
	for range rounds {
		x = (x ^ x>>29) * 0x9e3779b97f4a7c15
	}
	sink.Add(x)
}

// compute does a fixed amount of arithmetic.
func compute() {
	rounds := flag.Int("rounds", 30e6, "how much")
	parse()
	work(*rounds)
}

// burn spends CPU time in its own code and in long system calls, which a CPU profile mostly misses.
func burn() {
	user, kernel := flag.Duration("user", 0, "CPU time in its own code"), flag.Duration("kernel", 0, "CPU time in the kernel")
	parse()
	var profiled bytes.Buffer
	must(pprof.StartCPUProfile(&profiled))
	for end := cpuTime() + *user; cpuTime() < end; {
		work(500_000)
	}
	for end := cpuTime() + *kernel; cpuTime() < end; {
		pages, err := syscall.Mmap(-1, 0, 128<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
		must(err)
		must(syscall.Munmap(pages))
	}
	pprof.StopCPUProfile()
	p, err := profile.Parse(&profiled)
	must(err)
	var total time.Duration
	for _, s := range p.Sample {
		total += time.Duration(s.Value[1])
	}
	fmt.Println("profiled", total)
}

func cpuTime() time.Duration {
	var u syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// jobs does 200 pieces of arithmetic, with a goroutine for each or with a pool.
func jobs() {
	pooled := flag.Bool("pool", false, "use a pool")
	parse()
	const count = 200
	workers := count
	if *pooled {
		workers = runtime.GOMAXPROCS(0)
	}
	share(count, workers, func(int, int) { work(200_000) })
}

func share(jobs, workers int, do func(worker, job int)) {
	var next atomic.Int64
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for job := int(next.Add(1)); job <= jobs; job = int(next.Add(1)) {
				do(worker, job)
			}
		})
	}
	all.Wait()
}

// pool has workers that write a file, read it back, and sleep as if for a remote call.
func pool() {
	workers, count := flag.Int("workers", 1000, "how many"), flag.Int("jobs", 2000, "how many")
	pause := flag.Duration("sleep", 2*time.Millisecond, "for each job")
	parse()
	dir, err := os.MkdirTemp("", "subject-")
	must(err)
	defer os.RemoveAll(dir)
	block := make([]byte, 16<<10)
	share(*count, *workers, func(worker, _ int) {
		f, err := os.OpenFile(filepath.Join(dir, strconv.Itoa(worker)), os.O_RDWR|os.O_CREATE, 0o600)
		must(err)
		defer f.Close()
		_, err = f.Write(block)
		must(err)
		_, err = f.ReadAt(make([]byte, len(block)), 0)
		must(err)
		work(60_000)
		time.Sleep(*pause)
	})
}

// serve answers HTTP, pprof's paths too, for ten minutes at most.
func serve() {
	port, delay := flag.Int("port", 0, "on loopback"), flag.Duration("delay", 0, "for a request")
	every, slow := flag.Int64("slow-every", 0, "one request in this many is slow"), flag.Duration("slow", 0, "for such a request")
	rounds := flag.Int("rounds", 0, "of arithmetic for each request")
	parse()
	var served atomic.Int64
	http.HandleFunc("/{$}", func(http.ResponseWriter, *http.Request) {
		work(*rounds)
		if n := served.Add(1); *every > 0 && n%*every == 0 {
			time.Sleep(*slow)
		} else {
			time.Sleep(*delay)
		}
	})
	time.AfterFunc(10*time.Minute, func() { os.Exit(0) })
	must(http.ListenAndServe(fmt.Sprint("127.0.0.1:", *port), nil))
}
