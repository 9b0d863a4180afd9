// This program routes request paths to back ends by a table of patterns.
//
// Fault: regexp.MatchString compiles each pattern again for every path.
package main

import (
	"fmt"
	"regexp"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type route struct {
	pattern  string
	compiled *regexp.Regexp
	hits     int
}

func (r *route) matches(path string) bool {
	if r.compiled != nil {
		return r.compiled.MatchString(path)
	}
	return host.Must(regexp.MatchString(r.pattern, path)) // want repeated-setup
}

func dispatch(routes []route, path string) {
	for i := range routes {
		if routes[i].matches(path) {
			routes[i].hits++
			return
		}
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	routes := []route{
		{pattern: `^/static/[\w/]+\.(css|js|png)$`},
		{pattern: `^/api/v[12]/users/\d+$`},
		{pattern: `^/api/v[12]/users/\d+/orders/[0-9a-f]{8}$`},
		{pattern: `^/(health|ready)z$`},
	}
	if *fixed {
		for i := range routes {
			routes[i].compiled = regexp.MustCompile(routes[i].pattern)
		}
	}
	paths := make([]string, 0, 300_000)
	for i := range cap(paths) / 3 {
		paths = append(paths, fmt.Sprintf("/static/img/%d.png", i), fmt.Sprint("/api/v1/users/", i), fmt.Sprintf("/api/v2/users/%d/orders/%08x", i, i*31))
	}
	next := 0
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 60 {
			dispatch(routes, paths[next%len(paths)])
			next++
		}
	}
}
