// Decides whether a workload may reach a host, by the addresses that the host's name has.
//
// Symptom: latency
// Kind: slow dependency or query
// Source: https://github.com/cilium/cilium/issues/4853
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

type policy struct {
	resolver *net.Resolver
	allowed  netip.Prefix
}

// resolverAt returns a resolver that asks only the given server.
func resolverAt(server string) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		var dialer net.Dialer
		return dialer.DialContext(ctx, "udp", server)
	}}
}

func (p *policy) allows(ctx context.Context, host string) (bool, error) {
	addresses, err := p.resolver.LookupNetIP(ctx, "ip4", host) // CAUSE
	if err != nil {
		return false, err
	}
	for _, address := range addresses {
		if !p.allowed.Contains(address.Unmap()) {
			return false, nil
		}
	}
	return true, nil
}

func (p *policy) check(w http.ResponseWriter, r *http.Request) {
	allowed, err := p.allows(r.Context(), fmt.Sprintf("service%d.cluster.test.", web.Number(r)%200))
	if !web.Failed(w, err) {
		fmt.Fprintln(w, allowed)
	}
}

func (p *policy) show(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintln(w, "allow", p.allowed)
}

func main() {
	harness.Start(harness.Role{Name: "dns", Run: serveDNS}, web.Load(
		web.Route{Path: "/check", Every: 25 * time.Millisecond},
		web.Route{Path: "/policy", Every: 50 * time.Millisecond},
	))
	p := &policy{resolver: resolverAt(harness.Spawn("dns", "")), allowed: netip.MustParsePrefix("127.0.0.0/8")}
	mux := http.NewServeMux()
	mux.HandleFunc("/check", p.check)
	mux.HandleFunc("/policy", p.show)
	harness.Spawn("load", web.Serve(mux))
	harness.Run()
}
