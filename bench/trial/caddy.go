package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// caddy serves a page through gzip, and logs each request. Compression is most of its CPU.
var caddy = server{
	name:      "caddy",
	lead:      regexp.MustCompile(`(?i)gzip`),
	warmUp:    3 * time.Second,
	configure: configureCaddy,
}

// The load on caddy, which takes about 0.4 cores.
const (
	caddyClients       = 8
	caddyRequestPeriod = 31 * time.Millisecond // of each client
	caddyPageBytes     = 64 << 10
)

// caddyfile takes the address of the admin endpoint, which serves pprof, and the site's port.
const caddyfile = `{
	admin %s
	auto_https off
}

http://:%d {
	bind 127.0.0.1
	root * site
	encode gzip
	file_server
	log {
		output file access.log
	}
}
`

func configureCaddy(dir string, t *traffic) (serverSetup, error) {
	addresses, err := freeAddresses(2)
	if err != nil {
		return serverSetup{}, err
	}
	admin := addresses[0]
	site := addresses[1]
	if err := os.WriteFile(filepath.Join(dir, "Caddyfile"), fmt.Appendf(nil, caddyfile, admin, site.Port), 0o600); err != nil {
		return serverSetup{}, err
	}
	if err := os.Mkdir(filepath.Join(dir, "site"), 0o700); err != nil {
		return serverSetup{}, err
	}
	if err := os.WriteFile(filepath.Join(dir, "site", "orders.html"), ordersPage(), 0o600); err != nil {
		return serverSetup{}, err
	}
	getPage := func() error { return t.get(fmt.Sprintf("http://%s/orders.html", site)) }
	return serverSetup{
		args:  []string{"run", "--config", "Caddyfile", "--adapter", "caddyfile"},
		pprof: admin.String(),
		ready: getPage,
		load: func() {
			for range caddyClients {
				t.every(caddyRequestPeriod, getPage)
			}
		},
	}, nil
}

// ordersPage returns an HTML table whose cells vary, so that it compresses as a real page does.
func ordersPage() []byte {
	random := rand.New(rand.NewPCG(1, 1))
	states := []string{"new", "paid", "packed", "shipped", "returned"}
	page := bytes.NewBufferString("<!doctype html>\n<table>\n")
	for page.Len() < caddyPageBytes {
		fmt.Fprintf(page, "<tr><td><a href=\"/orders/%08x\">customer %d</a><td>%s<td>%.2f\n",
			random.Uint32(), random.IntN(5000), states[random.IntN(len(states))], 500*random.Float64())
	}
	page.WriteString("</table>\n")
	return page.Bytes()
}
