// Package collect resolves a target and fills a capture from it.
package collect

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
)

// Defaults of Options.
const (
	DefaultDuration = 10 * time.Second
	DefaultTimeout  = 15 * time.Second
	// DefaultTraceBytes is about two seconds of a very busy program, and takes as long to analyse.
	DefaultTraceBytes = 24e6
	// MinDuration is the shortest CPU profile that the endpoint takes.
	MinDuration = time.Second
)

// Options say how a target is read. Those about time and cost apply to live targets only.
type Options struct {
	Duration   time.Duration // the total of all windows
	Timeout    time.Duration // how long an answer may take, beyond its window
	TraceBytes int64         // where the trace stops early; 0 for no trace
	ForceGC    bool          // run a GC before each heap profile
	Dump       bool          // ask for the debug=2 goroutine dump
	Access     pprofhttp.Access
	// Only, if not empty, limits what is collected. CPU and Perf stand for each other.
	Only []capture.Kind

	Stdin io.Reader         // what the target "-" reads
	Phase func(name string) // told what is being collected now
	Warn  func(text string) // told what the user should know before it happens
}

// wants reports whether a live target is to be asked for any of these kinds of part.
func (o *Options) wants(kinds ...capture.Kind) bool {
	return len(o.Only) == 0 || slices.ContainsFunc(kinds, func(k capture.Kind) bool { return slices.Contains(o.Only, k) })
}

// Collect fills a capture from a pprof URL, or from files and folders. It fails only
// when nothing could be read; anything less is recorded in the capture's sources.
// Cancelling ctx ends a live collection early and keeps what was measured.
func Collect(ctx context.Context, args []string, o Options) (*capture.Capture, error) {
	if o.Phase == nil {
		o.Phase = func(string) {}
	}
	if o.Warn == nil {
		o.Warn = func(string) {}
	}
	if kindOf(args) == urlTarget {
		return fromURL(ctx, args[0], o)
	}
	for _, arg := range args {
		if isURL(arg) {
			return nil, fmt.Errorf("a URL must be the only target, but %d were given", len(args))
		}
		if _, err := os.Lstat(arg); err != nil && digits.MatchString(arg) {
			return nil, fmt.Errorf("%s is neither a file nor a URL; name a running program by its pprof address, such as localhost:6060", arg)
		}
	}
	return fromFiles(args, o)
}
