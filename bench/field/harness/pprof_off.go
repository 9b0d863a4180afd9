//go:build !pprof

package harness

// servePprof returns what stands for the URL in a build without pprof.
func servePprof() string { return "-" }
