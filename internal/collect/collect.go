// Package collect resolves a target and fills a capture from it.
package collect

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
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

	Stdin io.Reader         // what the target "-" reads
	Phase func(name string) // told what is being collected now
	Warn  func(text string) // told what the user should know before it happens
}

// IsLive reports whether the arguments name a running process rather than files.
func IsLive(args []string) bool { return len(args) == 1 && isURL(args[0]) }

// isURL lets a file win over a URL of the same spelling.
func isURL(arg string) bool {
	_, err := os.Lstat(arg)
	return err != nil && pprofhttp.LooksLikeURL(arg)
}

var digits = regexp.MustCompile(`^\d+$`)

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
	if IsLive(args) {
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
