package agent

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// admit reports whether a request may be served, and answers it if not.
func (c config) admit(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case c.authorize != nil:
		if c.authorize(r) {
			return true
		}
		http.Error(w, "the program does not allow this request", http.StatusForbidden)
	case c.token != "":
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Digests have one length, so the time of the comparison shows nothing.
		got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(c.token))
		if strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return true
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="gowhy agent"`)
		http.Error(w, "the agent needs its token", http.StatusUnauthorized)
	case isLocal(r):
		return true
	default:
		http.Error(w, "without a token the agent answers only to localhost, and not through a proxy; give the program one in "+tokenVariable, http.StatusForbidden)
	}
	return false
}

// isLocal reports whether a request comes from a program on this machine, on its own behalf.
func isLocal(r *http.Request) bool {
	// A reverse proxy on this machine makes all the world come from loopback.
	for _, relayed := range []string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"} {
		if r.Header.Get(relayed) != "" {
			return false
		}
	}
	if _, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); ok {
		return true
	}
	// So does a browser for any web page, which may even have pointed its own name at loopback.
	host := (&url.URL{Host: r.Host}).Hostname()
	named, _ := netip.ParseAddr(host)
	if r.Header.Get("Sec-Fetch-Site") == "cross-site" || !named.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return false
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().IsLoopback()
}
