// This program checks access tokens with an HTTPS service, which it also runs.
//
// Fault: every check builds its own http.Transport, so it pays for a new
// connection and a full TLS handshake.
package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type verifier struct {
	url    string
	trust  *tls.Config
	shared *http.Client
}

func (v *verifier) valid(token int) bool {
	client := v.shared
	if client == nil {
		client = &http.Client{Transport: &http.Transport{TLSClientConfig: v.trust}} // want connection-churn
		defer client.CloseIdleConnections()
	}
	resp, err := client.Get(fmt.Sprint(v.url, "/introspect?token=", token)) // want connection-churn
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	service := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"token":%q,"active":true}`, r.FormValue("token"))
	}))
	defer service.Close()
	v := &verifier{url: service.URL, trust: service.Client().Transport.(*http.Transport).TLSClientConfig}
	if *fixed {
		v.shared = service.Client()
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		if !v.valid(rand.Int()) {
			panic("the service refused a token")
		}
	}
}
