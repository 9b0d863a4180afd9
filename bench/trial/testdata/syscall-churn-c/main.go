// This program evaluates 1,000 gauges fifty times a second and sends them, one
// line each, over TCP to a collector.
//
// Fault: each line, about 25 bytes, is written straight to the socket.
package main

import (
	"bufio"
	"io"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

func evaluate(gauge, round int) (sum float64) {
	for i := range 120 {
		sum += math.Sin(float64(gauge+round+i) / 50)
	}
	return sum / 120
}

func report(w io.Writer, round int) {
	line := make([]byte, 0, 64)
	for gauge := range 1000 {
		line = strconv.AppendInt(append(line[:0], "plant.gauge."...), int64(gauge), 10)
		line = strconv.AppendFloat(append(line, ' '), evaluate(gauge, round), 'g', 6, 64)
		line = append(line, '\n')
		host.Must(w.Write(line)) // want syscall-churn
	}
}

// collect drains the connection at intervals, so that its reads are large.
func collect(conn net.Conn) {
	defer conn.Close()
	buf := make([]byte, 256<<10)
	for range time.Tick(10 * time.Millisecond) {
		if _, err := conn.Read(buf); err != nil {
			return
		}
	}
}

func main() {
	ctx := host.Start()
	ln := host.Listen()
	defer ln.Close()
	conn := host.Must(net.Dial("tcp", ln.Addr().String()))
	defer conn.Close()
	go collect(host.Must(ln.Accept()))

	buffered := bufio.NewWriterSize(conn, 32<<10)
	poll := time.NewTicker(20 * time.Millisecond)
	for round := 0; ctx.Err() == nil; <-poll.C {
		round++
		if *fixed {
			report(buffered, round)
			host.Must(0, buffered.Flush())
		} else {
			report(conn, round)
		}
	}
}
