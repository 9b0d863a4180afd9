package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var repeatedSetup = diagnose.Rule{
	Name:     "repeated-setup",
	Finds:    "regexps, templates, time zones or compressors built anew on every call",
	PointsAt: "the call that builds it",
	Doc: `These are made to be built once and used many times, so a steady program should show no time in building them. The rule
charges each function with its time in such constructors, and with the GC's time for what they allocate. It also knows
seeded random sources and certificate pools. It is advice from a twentieth of the CPU, and
leaves out package initialisation and ` + "`sync.Once`" + `. A gzip or zlib writer builds its compressor at the first write, so that may be the line named.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU,
	Check: checkSetup,
}

// setupShare is more than stray samples. Nothing of it is needed, so the bar is lower than for work that is.
const setupShare = 0.05

// A setup is one kind of thing that is costly to build.
type setup struct {
	title, fix string
	builders   []string
}

var setups = []setup{
	{
		"A regexp is compiled on every call", "compile it once, in a package variable; if the pattern varies, keep the compiled ones in a bounded map",
		[]string{"regexp.compile", "regexp.Compile", "regexp.MustCompile"},
	},
	{
		"A template is parsed on every call", "parse it once and keep it: Execute is safe for concurrent use",
		[]string{
			"text/template.(*Template).Parse", "text/template.Parse", "text/template.(*Template).Clone",
			"html/template.(*Template).Parse", "html/template.Parse", "html/template.(*Template).Clone", "html/template.escapeTemplate",
		},
	},
	{
		"A time zone is loaded on every call", "load each zone once and keep the *time.Location: LoadLocation has no cache",
		[]string{"time.LoadLocation"},
	},
	{
		"A compressor is built on every call", "keep them, in a sync.Pool if they are shared, and call Reset for each new stream",
		[]string{
			"compress/flate.NewWriter", "compress/flate.NewReader", "compress/gzip.NewWriter", "compress/zlib.NewWriter", "compress/lzw.New",
			"github.com/klauspost/compress/flate.NewWriter", "github.com/klauspost/compress/zstd.NewWriter", "github.com/klauspost/compress/zstd.NewReader",
			"github.com/klauspost/compress/zstd.(*Encoder).initialize",
		},
	},
	{
		"A random source is seeded on every call", "use the package's own functions, or keep the source",
		[]string{"math/rand.NewSource", "math/rand.(*rngSource).Seed"},
	},
	{
		"Certificates are loaded on every call", "load them once, and share the tls.Config",
		[]string{"crypto/x509.(*CertPool).AppendCertsFromPEM", "crypto/tls.X509KeyPair", "crypto/tls.LoadX509KeyPair"},
	},
}

// callerOf returns the stack from the outermost builder's caller on, or nil if it builds nothing or does so once.
func (k setup) callerOf(e *diagnose.Evidence, s stacks.Stack) stacks.Stack {
	var caller stacks.Stack
	for i, f := range s {
		if f.Is(k.builders...) {
			caller = s[i+1:]
		}
	}
	user := e.Code.UserIndex(caller)
	if user < 0 || s.IsProfiler() || caller[user:].Under("runtime.doInit", "sync.(*Once).") {
		return nil
	}
	return caller
}

func checkSetup(e *diagnose.Evidence) (found []diagnose.Finding) {
	for _, kind := range setups {
		own, costs := e.NewTally(), e.NewTally()
		for _, s := range e.CPU.Samples {
			if caller := kind.callerOf(e, s.Stack); caller != nil {
				own.Add(caller, s.Cores)
				costs.Add(caller, s.Cores)
			}
		}
		if own.Total == 0 {
			continue
		}
		e.ShareCollecting(func(s stacks.Stack, cores float64) {
			if caller := kind.callerOf(e, s); caller != nil {
				costs.Add(caller, cores)
			}
		})
		for _, site := range costs.Functions() {
			if site.Weight < max(adviceCores, setupShare*e.CPU.Base()) {
				break
			}
			f := diagnose.Finding{Title: kind.title, Fix: kind.fix}
			f.Locate(site)
			building := own.In(site.At.Function)
			f.Say("Building them takes %s.", units.Cores(building))
			if gc := site.Weight - building; gc >= adviceCores/2 {
				f.Say("Collecting those that were thrown away takes %s more.", units.Cores(gc))
			}
			f.Charge(e, site.Weight)
			f.Explains = func(symptom *diagnose.Finding) bool {
				return ruleIs(symptom, "idle-procs") || ruleIs(symptom, "gc-pressure") && symptom.Cores <= 2*costs.Total && (symptom.Diffuse || f.Near(symptom)) ||
					ruleIs(symptom, "gc-pressure", "slice-growth", "map-heavy", "syscall-churn", "stack-growth") && kind.callerOf(e, symptom.Stack) != nil
			}
			found = append(found, f)
		}
	}
	return found
}
