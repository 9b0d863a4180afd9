// This program is a monitoring agent: it totals traffic by port, pushes
// reports to an HTTPS collector, which it also runs, and refreshes a list of
// hosts.
//
// Faults, the most costly first: the totals are in a map although ports are
// small, dense numbers; keep-alive is off, so each report needs a TLS
// handshake; each refresh ends with runtime.GC.
package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const ports = 1 << 14

var (
	fixed = host.FixedFlag()
	cure  = flag.Int("cure", 0, "cure only the fault with this `number`")
)

// The periods of the tickers are odd because a round one keeps step with the
// kernel's tick, which skews the shares in a profile.

func cured(fault int) bool { return *fixed || *cure == fault }

type packet struct{ port, size uint16 }

func totalTraffic(packets []packet) {
	byPort, table := make(map[uint16]int, ports), make([]int, ports)
	for range time.Tick(21700 * time.Microsecond) {
		if cured(1) {
			for _, p := range packets {
				table[p.port] += int(p.size)
			}
			continue
		}
		for _, p := range packets {
			byPort[p.port] += int(p.size) // want 1 map-heavy
		}
	}
}

func pushReports(collector *httptest.Server) {
	client := collector.Client()
	client.Transport.(*http.Transport).DisableKeepAlives = !cured(2) // want 2 connection-churn
	for now := range time.Tick(29300 * time.Microsecond) {
		resp, err := client.Post(collector.URL, "text/plain", strings.NewReader(now.String())) // want 2 connection-churn
		if err != nil {
			continue
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

type machine struct {
	name    string
	gateway *machine
}

func refreshHosts(hosts []*machine) {
	for range time.Tick(137300 * time.Microsecond) {
		for range 100 {
			hosts[rand.IntN(len(hosts))].name = fmt.Sprint("node-", rand.Uint32())
		}
		if !cured(3) {
			runtime.GC() // want 3 forced-pauses
		}
	}
}

func main() {
	ctx := host.Start()
	collector := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	defer collector.Close()
	packets := make([]packet, 68_000)
	for i := range packets {
		packets[i] = packet{port: uint16(rand.IntN(ports)), size: uint16(rand.IntN(1500))}
	}
	hosts := make([]*machine, 120_000)
	for i := range hosts {
		hosts[i] = &machine{name: fmt.Sprint("node-", i)}
		hosts[i].gateway = hosts[i/16]
	}
	go totalTraffic(packets)
	go pushReports(collector)
	go refreshHosts(hosts)
	<-ctx.Done()
}
