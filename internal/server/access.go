package server

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/present/web"
)

// TokenVariable holds the server's token when no file does.
const TokenVariable = "GOWHY_SERVER_TOKEN"

const (
	loginPath = "/-/login"
	// maxTokenBytes is far above any token, and below what fits in a header.
	maxTokenBytes = 4096
	// cookieLife spares a reader the token for the length of a long test.
	cookieLife = 30 * 24 * time.Hour
)

// readToken returns the token, or "" if none was given.
func readToken(o Options) (string, error) {
	source := TokenVariable
	if os.Getenv(source) == "" {
		source = o.OtherVariable
	}
	text := os.Getenv(source)
	if file := o.TokenFile; file != "" {
		f, err := os.Open(file)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		defer f.Close()
		content, err := io.ReadAll(io.LimitReader(f, maxTokenBytes+1))
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		text, source = string(content), file
	} else if text == "" {
		return "", nil
	}
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" || len(text) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, as one line of ASCII; 'openssl rand -hex 16' makes one", source)
	}
	return token, nil
}

// guard puts access control and the limit on bodies before next.
func (l *Listener) guard(next http.Handler) http.Handler {
	admit := l.checkHost
	if l.token != "" {
		// A page that has pointed its own name at this address lacks the token, so any name
		// may be used, as by a proxy.
		admit = l.checkToken
	}
	checked := http.NewCrossOriginProtection().Handler(admit(http.MaxBytesHandler(next, MaxBodyBytes)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		checked.ServeHTTP(w, r)
	})
}

// checkHost stops DNS rebinding, where a page reads a loopback server under the page's own name.
// The port is free, because a tunnel changes it.
func (l *Listener) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		ip, _ := netip.ParseAddr(host)
		if !ip.IsLoopback() && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, l.host) {
			http.Error(w, "This server answers only to localhost. To reach it by another name, give it a token in "+TokenVariable+".", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkToken admits programs by their bearer token, and browsers by a cookie that lets them read.
func (l *Listener) checkToken(next http.Handler) http.Handler {
	pass, static := l.cookie(), web.Static()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		cookie, _ := r.Cookie(pass.Name)
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case r.Method == http.MethodPost && r.URL.Path == loginPath:
			if given, _ := io.ReadAll(io.LimitReader(r.Body, maxTokenBytes)); !sameSecret(string(given), l.token) {
				refuse(w, r)
				return
			}
			http.SetCookie(w, pass)
			w.WriteHeader(http.StatusNoContent)
		case strings.EqualFold(scheme, "Bearer") && sameSecret(strings.TrimSpace(bearer), l.token),
			reads && cookie != nil && sameSecret(cookie.Value, pass.Value):
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tokenShown{}, true)))
		case reads && strings.HasPrefix(r.URL.Path, web.StaticPath):
			static.ServeHTTP(w, r) // the sign-in page needs them, and they hold no data
		default:
			refuse(w, r)
		}
	})
}

// tokenShown marks the context of a request that had to show the token.
type tokenShown struct{}

func admittedByToken(r *http.Request) bool { return r.Context().Value(tokenShown{}) != nil }

// cookie returns a browser's proof that it knew the token. Browsers send a host's cookies to
// all of its ports, so it is not the token itself, and its name tells servers apart.
func (l *Listener) cookie() *http.Cookie {
	mac := hmac.New(sha256.New, []byte(l.token))
	mac.Write([]byte("gowhy browser"))
	return &http.Cookie{
		Name: "gowhy-" + strconv.Itoa(l.address.Port), Value: hex.EncodeToString(mac.Sum(nil)),
		Path: "/", MaxAge: int(cookieLife.Seconds()), HttpOnly: true, Secure: l.tls != nil, SameSite: http.SameSiteLaxMode,
	}
}

func refuse(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="gowhy"`)
	w.Header().Set("Connection", "close") // a stranger keeps none of the limited connections
	if fromBrowser(r) {
		web.Page{Title: "Sign in · gowhy", Entry: "shared/login.js"}.Respond(w, http.StatusUnauthorized)
		return
	}
	http.Error(w, "This server needs its token: send \"Authorization: Bearer TOKEN\", or reload the page to sign in.", http.StatusUnauthorized)
}

// sameSecret compares digests, so that its time shows neither the content nor the length.
func sameSecret(given, want string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(want))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
