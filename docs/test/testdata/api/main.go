//go:build linux

// Command api stands in for each program that the manual's examples name.
//
//	api -first     bring up loopback, and serve the agent on port 6060 with one snapshot
//	api -port N    serve /items
//	loadtest       wait
//	api            do a little work and end
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gowhy/gowhy/agent"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func work(length time.Duration) {
	var sum [32]byte
	for began := time.Now(); time.Since(began) < length; {
		sum = sha256.Sum256(sum[:])
	}
}

func loopbackUp() {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	check(err)
	lo, err := unix.NewIfreq("lo")
	check(err)
	lo.SetUint16(unix.IFF_UP)
	check(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo))
}

func main() {
	first, port := flag.Bool("first", false, ""), flag.Int("port", 0, "")
	flag.Int("workers", 0, "")
	switch flag.Parse(); {
	case *first:
		loopbackUp()
		_, err := agent.Start("localhost:6060", agent.FlightRecorder(time.Second))
		check(err)
		check(agent.Snapshot("an example"))
		fmt.Println("ready")
		for range time.Tick(100 * time.Millisecond) {
			work(3 * time.Millisecond)
		}
	case *port != 0:
		check(http.ListenAndServe(fmt.Sprint("localhost:", *port), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	case os.Args[0] == "./loadtest":
		time.Sleep(time.Minute)
	default:
		work(5 * time.Millisecond)
	}
}
