// This program reprices a fleet of cloud resources 25 times a second and adds
// the cost to each resource's billing line.
//
// Fault: a resource's line never changes, but it is looked up every time in a
// map whose key is a struct of three strings.
package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type key struct{ account, region, product string }

type line struct{ cost float64 }

type resource struct {
	key   key
	line  *line
	usage float64
}

func price(usage, hour float64) float64 {
	return math.Log1p(usage) * (1.2 + math.Sin(hour+usage))
}

func bill(fleet []resource, lines map[key]*line, hour float64) {
	for i := range fleet {
		r := &fleet[i]
		l := r.line
		if !*fixed {
			l = lines[r.key] // want map-heavy
		}
		l.cost += price(r.usage, hour)
	}
}

func main() {
	ctx := host.Start()
	lines := map[key]*line{}
	fleet := make([]resource, 80000)
	for i := range fleet {
		k := key{
			fmt.Sprintf("organisations/acme/accounts/%06d", rand.IntN(200)),
			fmt.Sprint("europe-west", rand.IntN(6)),
			fmt.Sprint("compute.standard.", rand.IntN(10)),
		}
		if lines[k] == nil {
			lines[k] = new(line)
		}
		fleet[i] = resource{k, lines[k], 100 * rand.Float64()}
	}
	poll := time.NewTicker(40 * time.Millisecond)
	for hour := 0.0; ctx.Err() == nil; <-poll.C {
		hour += 0.1
		bill(fleet, lines, hour)
	}
}
