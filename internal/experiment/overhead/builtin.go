package overhead

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/overhead/workload"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// profileTime gives a CPU profile some 300 samples for each busy core.
const profileTime = 3 * time.Second

// BuiltIn is the subject made of package workload.
type BuiltIn struct {
	Workloads []string
	Duration  time.Duration // of each workload in each run
	// Command returns a command that runs the job.
	Command func(workload.Job) process.Command
}

func (b BuiltIn) String() string {
	return fmt.Sprintf("the built-in workloads, for %s each", b.Duration)
}

// Observers implements Subject.
func (BuiltIn) Observers() (all []Observer) {
	for _, o := range workload.Observers {
		all = append(all, Observer{Name: o.Name, Summary: o.Summary})
	}
	return append(all, Observer{Sampler, samplerSummary, cannotSample(os.Getpid())})
}

func insideObserver(observer string) string {
	if observer == None || observer == Sampler {
		return ""
	}
	return observer
}

// Measure implements Subject.
func (b BuiltIn) Measure(ctx context.Context, observer string) (experiment.Run, error) {
	job := workload.Job{Workloads: b.Workloads, Observer: insideObserver(observer), Duration: b.Duration}
	return runBenchmarks(ctx, experiment.Method{}, b.Command(job), observer == Sampler)
}

// Profile implements Subject.
func (b BuiltIn) Profile(ctx context.Context, observer, benchmark string) ([]byte, error) {
	return profileOf(ctx, experiment.Method{}, func(file string) process.Command {
		return b.Command(workload.Job{Workloads: []string{benchmark}, Observer: insideObserver(observer), Duration: profileTime, Profile: file})
	})
}

// runBenchmarks runs a command that times itself, and keeps only its own figures: the process's
// would count the writing of the profile, and a slower run's fewer iterations.
func runBenchmarks(ctx context.Context, m experiment.Method, c process.Command, sampled bool) (experiment.Run, error) {
	p, err := process.Start(c)
	if err != nil {
		return experiment.Run{}, err
	}
	if sampled {
		// The events outlast the exec of the command, and its threads inherit them.
		stop, err := sample(p.PID)
		if err != nil {
			p.Kill()
			return experiment.Run{}, fmt.Errorf("the sampler cannot attach: %w", err)
		}
		defer stop()
	}
	run, err := m.Finish(ctx, c, p)
	run.Values = slices.DeleteFunc(run.Values, func(v experiment.Value) bool { return !v.Benchmark })
	return run, err
}

// profileOf runs a command that writes a CPU profile to a file, and returns the profile.
func profileOf(ctx context.Context, m experiment.Method, command func(file string) process.Command) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gowhy-profile-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "cpu.pprof")
	if _, err := m.Measure(ctx, command(file)); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}
