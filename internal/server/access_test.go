package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const testToken = "0123456789abcdef"

// start serves handler on a free loopback port until the test ends, and returns its URL.
func start(t *testing.T, o Options, handler http.Handler) string {
	t.Helper()
	o.Address = "127.0.0.1:0"
	l, err := Listen(o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- l.Serve(ctx, handler) }()
	t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return l.URL()
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var drain = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
	}
})

type answer struct {
	status int
	header http.Header
	body   string
}

// ask sends a request. A header is "Name: value", or empty for none.
func ask(t *testing.T, method, url, header, body string) answer {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if name, value, ok := strings.Cut(header, ": "); name == "Host" {
		request.Host = value
	} else if ok {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(content)}
}

func TestLoopbackChecksHostAndOrigin(t *testing.T) {
	url := start(t, Options{}, drain)
	for _, c := range []struct {
		method, header string
		want           int
	}{
		{"GET", "", 200},
		{"POST", "", 200},
		{"GET", "Host: LOCALHOST:1", 200},
		{"GET", "Host: [::1]:8080", 200},
		{"GET", "Host: rebound.example", 403},
		{"GET", "Host: localhost.example", 403},
		{"POST", "Origin: " + url, 200},
		{"POST", "Origin: http://other.example", 403},
		{"POST", "Sec-Fetch-Site: same-site", 403},
	} {
		if got := ask(t, c.method, url, c.header, ""); got.status != c.want {
			t.Errorf("%s with %q: status %d, want %d", c.method, c.header, got.status, c.want)
		}
	}
	if got := ask(t, "POST", url, "", strings.Repeat("x", MaxBodyBytes+1)); got.status != 413 {
		t.Errorf("a body over the limit: status %d", got.status)
	}
}

func TestTokenGuardsReadingAndWriting(t *testing.T) {
	url := start(t, Options{TokenFile: tempFile(t, "\ufeff"+testToken+"\r\n")}, drain)
	if got := ask(t, "POST", url+loginPath, "", "guess"); got.status != 401 || got.header.Get("Set-Cookie") != "" {
		t.Errorf("signing in with a wrong token: %+v", got)
	}
	cookie, _, _ := strings.Cut(ask(t, "POST", url+loginPath, "", testToken).header.Get("Set-Cookie"), ";")
	if strings.Contains(cookie, testToken) {
		t.Error("the cookie holds the token")
	}
	for _, c := range []struct {
		method, path, header string
		want                 int
	}{
		{"GET", "/", "", 401},
		{"POST", "/", "", 401},
		{"GET", "/?token=" + testToken, "", 401},
		{"GET", "/", "Authorization: Bearer " + testToken[1:], 401},
		{"GET", "/", "Authorization: Bearer " + testToken, 200},
		{"POST", "/", "Authorization: bearer " + testToken, 200},
		{"GET", "/", "Cookie: " + cookie, 200},
		{"GET", "/", "Cookie: " + cookie + "0", 401},
		{"POST", "/", "Cookie: " + cookie, 401},
		{"GET", "/-/static/shared/login.js", "", 200},
		{"GET", "/-/static/../../tag/run", "", 404},
	} {
		if got := ask(t, c.method, url+c.path, c.header, ""); got.status != c.want {
			t.Errorf("%s %s with %q: status %d, want %d", c.method, c.path, c.header, got.status, c.want)
		}
	}
}

func TestListenNamesWhatIsWrong(t *testing.T) {
	t.Setenv(TokenVariable, "")
	taken := strings.TrimPrefix(start(t, Options{}, drain), "http://")
	for want, o := range map[string]Options{
		"needs a token":    {Address: ":0"},
		"one line":         {Address: "127.0.0.1:0", TokenFile: tempFile(t, "\n")},
		"cannot read":      {Address: "127.0.0.1:0", TokenFile: t.TempDir()},
		"the certificate":  {Address: "127.0.0.1:0", CertFile: "absent", KeyFile: "absent"},
		"another --port":   {Address: taken},
		"cannot listen on": {Address: "127.0.0.1:99999"},
	} {
		if _, err := Listen(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(drain) // of its certificate, and a client that trusts it
	defer lender.Close()
	asFiles := func(c tls.Certificate) Options {
		key, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
		if err != nil {
			t.Fatal(err)
		}
		return Options{
			CertFile: tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}))),
			KeyFile:  tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		}
	}
	response, err := lender.Client().Get(start(t, asFiles(lender.TLS.Certificates[0]), drain))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.TLS == nil || response.StatusCode != 200 {
		t.Errorf("status %d, TLS %v", response.StatusCode, response.TLS)
	}
}

func TestConnectionsWaitForAPlace(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	l := limitConnections(tcp, 1)
	defer l.Close()
	accepted := make(chan net.Conn, 2)
	for range 2 {
		client, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		go func() {
			conn, _ := l.Accept()
			accepted <- conn
		}()
	}
	first := <-accepted
	select {
	case <-accepted:
		t.Fatal("a second connection got past a limit of one")
	case <-time.After(50 * time.Millisecond):
	}
	first.Close()
	(<-accepted).Close()
}
