package demo

import (
	"regexp"
	"time"
)

const orderPattern = `^/(shop|outlet)/orders/([A-Z]{2}-\d{4,10})(?:/items/(\d+))?$`

// A router decides which requests are about orders.
type router struct{ compiled *regexp.Regexp }

func repeatedSetup(fixed bool) error {
	r := new(router)
	if fixed {
		r.compiled = regexp.MustCompile(orderPattern)
	}
	every(5*time.Millisecond, func() {
		for range 60 {
			r.route("/shop/orders/NL-204816/items/3")
		}
	})
	return nil
}

func (r *router) route(path string) {
	pattern := r.compiled
	if pattern == nil {
		pattern = regexp.MustCompile(orderPattern) // the fault: compiled for every request
	}
	if pattern.MatchString(path) {
		result.Add(digest(uint64(len(path)), 3000))
	}
}
