//go:build pprof

package harness

import (
	"net"
	"net/http"
	_ "net/http/pprof" // Registers the endpoint on http.DefaultServeMux.
)

// servePprof serves net/http/pprof on loopback, and returns its URL.
func servePprof() string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { Check(http.Serve(listener, nil)) }()
	return "http://" + listener.Addr().String()
}
