// Package web gives field programs loopback servers, clients and HTTP load.
// It is apart from harness so that other programs link no net/http.
package web

import (
	"net"
	"net/http"
	"strconv"
	"time"

	"example.com/field/harness"
)

// Listen opens a free loopback port.
func Listen() net.Listener {
	return harness.Must(net.Listen("tcp", "127.0.0.1:0"))
}

// Serve serves the handler on loopback in the background, and returns HOST:PORT.
func Serve(handler http.Handler) string {
	listener := Listen()
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() { harness.Check(server.Serve(listener)) }()
	return listener.Addr().String()
}

// NewClient returns a client that uses no proxy, and keeps enough idle connections to never redial.
func NewClient(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: &http.Transport{MaxIdleConnsPerHost: 512}}
}

// Number returns the number that Load gave to a request: 1, 2, 3 and so on for each route.
func Number(r *http.Request) int {
	n, _ := strconv.Atoi(r.URL.Query().Get("n")) // 0 for a request from elsewhere
	return n
}

// Failed reports whether err is not nil, and if so replies with status 500.
func Failed(w http.ResponseWriter, err error) bool {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
	return err != nil
}
