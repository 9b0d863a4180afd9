//go:build nopprof

package demo

import "net/http"

// The nopprof tag builds the cases without any of pprof, to be diagnosed by pid.
func profiles() http.Handler { return http.NotFoundHandler() }
