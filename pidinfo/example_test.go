//go:build linux

package pidinfo_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/gowhy/gowhy/pidinfo"
)

// Measure what one process uses over a window.
func Example() {
	sampler, err := pidinfo.New(pidinfo.Options{
		PIDs:   []int{os.Getpid()},
		Fields: pidinfo.DefaultFields | pidinfo.FieldContextSwitches,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer sampler.Close()

	sample, err := sampler.Sample()
	if err != nil {
		log.Fatal(err)
	}
	before := *sample.Processes[0] // a copy: the next sample overwrites it

	for start := time.Now(); time.Since(start) < 20*time.Millisecond; {
	}

	if sample, err = sampler.Sample(); err != nil {
		log.Fatal(err)
	}
	p := sample.Processes[0]
	fmt.Println("used CPU:", p.Percent(p.Recent.CPU) > 0)
	if p.Known.Has(pidinfo.FieldContextSwitches) {
		log.Println("switches:", p.VoluntarySwitches-before.VoluntarySwitches)
	}
	// Output: used CPU: true
}

// List a process's descendants with their threads.
func ExampleSampler_tree() {
	child := exec.Command("sleep", "10")
	if err := child.Start(); err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()

	sampler, err := pidinfo.New(pidinfo.Options{PIDs: []int{os.Getpid()}, Descendants: true, Threads: true})
	if err != nil {
		log.Fatal(err)
	}
	defer sampler.Close()
	sample, err := sampler.Sample()
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range sample.Processes {
		if p.ID == child.Process.Pid {
			fmt.Println("is our child:", p.PPID == os.Getpid(), "threads:", len(p.Threads))
		}
	}
	// Output: is our child: true threads: 1
}

// Read the machine's processors and memory.
func ExampleSystem() {
	sampler, err := pidinfo.New(pidinfo.Options{PIDs: []int{os.Getpid()}, System: true})
	if err != nil {
		log.Fatal(err)
	}
	defer sampler.Close()
	sample, err := sampler.Sample()
	if err != nil {
		log.Fatal(err)
	}
	if sys := sample.System; sys.Known.Has(pidinfo.FieldProcessors | pidinfo.FieldMemory) {
		fmt.Println(len(sys.Processors) > 0, sys.MemoryFree < sys.MemoryTotal)
	}
	// Output: true true
}

func ExampleFind() {
	pids, err := pidinfo.Find("", os.Args[0])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("found ourselves:", slices.Contains(pids, os.Getpid()))
	// Output: found ourselves: true
}

func ExampleReadCgroup() {
	cgroup, err := pidinfo.ReadCgroup("", os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	switch {
	case !cgroup.Known.Has(pidinfo.FieldCPULimit):
		fmt.Println(cgroup.Warnings)
	case cgroup.CPULimit == 0:
		fmt.Println("no CPU limit")
	default:
		fmt.Printf("limited to %.1f CPUs\n", cgroup.CPULimit)
	}
}
