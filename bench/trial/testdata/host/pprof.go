//go:build !nopprof

package host

import _ "net/http/pprof" // Registers the endpoint on http.DefaultServeMux.
