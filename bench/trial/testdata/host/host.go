// Package host is the start-up that every trial program shares: the command
// line, the net/http/pprof endpoint and the end of the run.
package host

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// FixedFlag declares -fixed. Call it before Start.
func FixedFlag() *bool {
	return flag.Bool("fixed", false, "do the same work with the fault cured")
}

// Start parses the command line, serves net/http/pprof on -addr and prints
// "listening HOST:PORT". The context it returns ends after -for, or on an
// interrupt or SIGTERM; the program should then clean up and return from main.
func Start() context.Context {
	addr := flag.String("addr", "127.0.0.1:0", "`address` at which to serve net/http/pprof")
	lifetime := flag.Duration("for", time.Minute, "exit after this long")
	flag.Parse()

	ln := Must(net.Listen("tcp", *addr))
	go func() { log.Fatal(http.Serve(ln, nil)) }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	time.AfterFunc(*lifetime, stop)
	fmt.Println("listening", ln.Addr())
	return ctx
}

// Listen opens a free loopback port for the program's own traffic.
func Listen() net.Listener {
	return Must(net.Listen("tcp", "127.0.0.1:0"))
}

// Must returns v, or panics if err is not nil, so that deferred clean-up runs.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
