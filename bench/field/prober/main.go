// Reads the banners of a host's services on request, and surveys its other ports in the background.
//
// Symptom: latency
// Kind: lock held across a slow call
// Source: https://github.com/projectdiscovery/fastdialer/pull/381
package main

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

// service returns the role of a server that greets each client after a delay.
func service(name string, delay time.Duration) harness.Role {
	greet := func(conn net.Conn) {
		defer conn.Close()
		time.Sleep(delay)
		fmt.Fprintln(conn, "220", name, "ready")
	}
	return harness.Role{Name: name, Run: func() {
		listener := web.Listen()
		fmt.Println(listener.Addr())
		for {
			go greet(harness.Must(listener.Accept()))
		}
	}}
}

func survey(d *dialer, address string) {
	for {
		if banner, err := d.banner(address); err == nil {
			harness.Sink.Add(int64(len(banner)))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func main() {
	harness.Start(
		service("mail", time.Millisecond),
		service("archive", 1500*time.Millisecond),
		web.Load(web.Route{Path: "/banner", Every: 30 * time.Millisecond}),
	)
	d := &dialer{}
	mail := harness.Spawn("mail", "")
	go survey(d, harness.Spawn("archive", ""))
	harness.Spawn("load", web.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		banner, err := d.banner(mail)
		if !web.Failed(w, err) {
			fmt.Fprint(w, banner)
		}
	})))
	harness.Run()
}
