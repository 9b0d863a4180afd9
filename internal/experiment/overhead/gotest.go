package overhead

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/overhead/workload"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// A Package is the subject made of a Go package's benchmarks. It must be built, and then closed.
type Package struct {
	Path     string        // as go test takes it
	Bench    string        // as -bench does
	Duration time.Duration // of each benchmark in each run
	// Conditions is a command without its program. Its folder is where go runs.
	Conditions process.Command
	Method     experiment.Method

	importPath, dir string
	scratch         string // holds the test binary and what the observers write
	noFgprof        string
}

const (
	fgprofModule = "github.com/felixge/fgprof"
	// fgprofVariable switches on fgprofStarter, which is in the binary for every side, so that they run the same code.
	fgprofVariable = "GOWHY_FGPROF"
	fgprofStarter  = `package %s_test

import (
	"io"
	"os"

	"` + fgprofModule + `"
)

func init() {
	if os.Getenv("` + fgprofVariable + `") != "" {
		fgprof.Start(io.Discard, fgprof.FormatPprof)
	}
}
`
)

// Build compiles the package's tests. It changes no file of the package.
func (p *Package) Build(ctx context.Context) (err error) {
	listed, err := p.goCommand(ctx, "list", "-f", "{{.ImportPath}}\t{{.Name}}\t{{.Dir}}", "--", p.Path)
	if err != nil {
		return err
	}
	fields := strings.Split(listed, "\t")
	if len(fields) != 3 {
		return fmt.Errorf("%s must be exactly one package", p.Path)
	}
	p.importPath, p.dir = fields[0], fields[2]
	if p.scratch, err = os.MkdirTemp("", "gowhy-overhead-"); err != nil {
		return err
	}
	if err := p.buildWithFgprof(ctx, fields[1]); err != nil {
		p.noFgprof = "it runs inside the program, and the package's module does not have " + fgprofModule
		if _, err := p.goCommand(ctx, "test", "-c", "-o", p.binary(), p.importPath); err != nil {
			return err
		}
	}
	if _, err := os.Stat(p.binary()); err != nil {
		return fmt.Errorf("%s has no tests or benchmarks", p.importPath)
	}
	return nil
}

func (p *Package) buildWithFgprof(ctx context.Context, name string) error {
	if _, err := p.goCommand(ctx, "list", "-m", fgprofModule); err != nil {
		return err
	}
	starter, overlay := filepath.Join(p.scratch, "starter.go"), filepath.Join(p.scratch, "overlay.json")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(p.dir, "gowhy_fgprof_test.go"): starter}})
	if err := errors.Join(os.WriteFile(starter, fmt.Appendf(nil, fgprofStarter, name), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return err
	}
	_, err := p.goCommand(ctx, "test", "-c", "-vet=off", "-overlay", overlay, "-o", p.binary(), p.importPath)
	return err
}

func (p *Package) goCommand(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = p.Conditions.Dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", cmp.Or(ctx.Err(), fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr))
	}
	return strings.TrimSpace(string(out)), nil
}

func (p *Package) binary() string { return filepath.Join(p.scratch, "package.test") }

// Close removes the binary.
func (p *Package) Close() { _ = os.RemoveAll(p.scratch) }

func (p *Package) String() string {
	return fmt.Sprintf("go test -bench %s -benchtime %s %s", process.Quote(p.Bench), p.Duration, p.importPath)
}

// Observers implements Subject.
func (p *Package) Observers() []Observer {
	return standardObservers(func(name string) string {
		switch name {
		case workload.Fgprof:
			return p.noFgprof
		case Sampler:
			return cannotSample(os.Getpid())
		}
		return ""
	})
}

var testFlags = map[string]string{
	workload.CPU: "-test.cpuprofile", workload.Block: "-test.blockprofile", workload.Mutex: "-test.mutexprofile", workload.Trace: "-test.trace",
}

func (p *Package) command(observer, bench string, d time.Duration) process.Command {
	c := p.Conditions
	c.Dir, c.Args = p.dir, []string{p.binary(), "-test.run=^$", "-test.bench=" + bench, "-test.benchtime=" + d.String()}
	if flag, ok := testFlags[observer]; ok {
		c.Args = append(c.Args, flag+"="+filepath.Join(p.scratch, "observed"))
	}
	if observer == workload.Fgprof {
		c.Env = []string{fgprofVariable + "=on"}
	}
	return c
}

// Measure implements Subject.
func (p *Package) Measure(ctx context.Context, observer string) (experiment.Run, error) {
	run, err := runBenchmarks(ctx, p.Method, p.command(observer, p.Bench, p.Duration), observer == Sampler)
	if err == nil && len(run.Values) == 0 {
		err = fmt.Errorf("no benchmark of %s matches %s", p.importPath, p.Bench)
	}
	for i := range run.Values {
		run.Values[i].Detail = run.Values[i].Unit != "sec/op"
	}
	return run, err
}

var procsSuffix = regexp.MustCompile(`-\d+$`)

// Profile implements Subject.
func (p *Package) Profile(ctx context.Context, observer, benchmark string) ([]byte, error) {
	// The last number is GOMAXPROCS, unless that is 1 and it is the name's own.
	suffix := procsSuffix.FindString(benchmark)
	exactly := "^Benchmark" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSuffix(benchmark, suffix)), "/", "$/^") + "(" + suffix + ")?$"
	return profileOf(ctx, p.Method, func(file string) process.Command {
		c := p.command(observer, exactly, profileTime)
		c.Args = append(c.Args, testFlags[workload.CPU]+"="+file)
		return c
	})
}
