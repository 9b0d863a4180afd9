package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/account"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/units"
)

var repeatedSetup = findings.Rule{
	Name:     "repeated-setup",
	Finds:    "regexps, templates, time zones or compressors built anew on every call",
	PointsAt: "the call that builds it",
	Doc: `These are made to be built once and used many times, so a steady program should show no time in building them. The rule
charges each function with its time in such constructors, and with the GC's time for what they allocate. It also knows
seeded random sources and certificate pools. It is advice from a twentieth of the CPU, and
leaves out package initialisation and ` + "`sync.Once`" + `. A gzip or zlib writer builds its compressor at the first write, so that may be the line named.`,
	Needs: []facts.Key{facts.Samples},
	Wants: []facts.Key{facts.FullCPU},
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
func (k setup) callerOf(p *findings.Pass, s stacks.Stack) stacks.Stack {
	var caller stacks.Stack
	for i, f := range s {
		if f.Is(k.builders...) {
			caller = s[i+1:]
		}
	}
	user := p.Code.UserIndex(caller)
	if user < 0 || s.IsProfiler() || caller[user:].Under("runtime.doInit", "sync.(*Once).") {
		return nil
	}
	return caller[user:]
}

func checkSetup(p *findings.Pass) (found []findings.Finding) {
	for _, kind := range setups {
		callers, claims := p.Code.NewTally(), map[string]account.Claim{}
		for _, c := range p.CPU.Charges {
			if caller := kind.callerOf(p, c.Stack); caller != nil {
				callers.Add(caller, c.Cores)
				claims[caller[0].Function] = append(claims[caller[0].Function], c)
			}
		}
		for _, site := range largest(callers.Functions()) {
			f := findings.Finding{Title: kind.title, Fix: kind.fix, Claim: claims[site.At.Function], Bars: findings.Bars{Advice: setupShare}}
			f.Locate(site)
			building := f.Claim.Own().Cores()
			f.Say("Building them takes %s.", units.Cores(building))
			if gc := site.Weight - building; gc >= findings.AdviceCores/2 {
				f.Say("Collecting those that were thrown away takes %s more.", units.Cores(gc))
			}
			if building > 0 {
				found = append(found, f)
			}
		}
	}
	return found
}
