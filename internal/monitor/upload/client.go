package upload

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
)

const (
	// DefaultPort is where gowhy serve listens unless told otherwise.
	DefaultPort = "9998"

	// requestTimeout lets a usual upload cross a link of 40 kbit/s.
	requestTimeout = 30 * time.Second

	// dialTimeout is short, as the next attempt is never far off.
	dialTimeout = 10 * time.Second
)

var errNoAnswer = errors.New("it does not answer")

// ParseServer returns a server's URL without a final slash. A bare HOST or
// HOST:PORT means HTTP, and a bare HOST the default port.
func ParseServer(text string) (string, error) {
	bare := !strings.Contains(text, "://")
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return "", errors.New("a server's URL takes no user or password; give the token in TOPID_TOKEN or -token-file")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(text, "?#"):
		return "", errors.New("want a server such as HOST, HOST:9998 or https://HOST:9998")
	case bare && u.Port() == "":
		u.Host = net.JoinHostPort(u.Hostname(), DefaultPort)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// A client posts to one server, over one connection. It speaks the little of
// HTTP/1.1 that this takes, since linking net/http would put topid over its
// limits of memory, and each request would wake three goroutines.
type client struct {
	server  *url.URL
	token   string
	conn    net.Conn // nil between connections
	in      *bufio.Reader
	unwatch func() bool
	request []byte
}

// post sends a part of the run at a path. A connection lasts no longer than the
// context with which it was made.
func (c *client) post(ctx context.Context, path string, offset int64, part []byte) error {
	c.request = fmt.Appendf(c.request[:0], "POST %s%s%s?offset=%d HTTP/1.1\r\nHost: %s\r\nUser-Agent: topid\r\nContent-Type: %s\r\nContent-Length: %d\r\n",
		c.server.EscapedPath(), path, recording.UploadSuffix, offset, c.server.Host, recording.UploadType, len(part))
	if c.token != "" {
		c.request = fmt.Appendf(c.request, "Authorization: Bearer %s\r\n", c.token)
	}
	c.request = append(append(c.request, "\r\n"...), part...)

	reused := c.conn != nil
	err := c.exchange(ctx)
	if _, refused := errors.AsType[*refusal](err); err != nil && reused && !refused && !errors.Is(err, errNoAnswer) {
		err = c.exchange(ctx) // the server may have closed it while it was idle
	}
	return err
}

func (c *client) exchange(ctx context.Context) (err error) {
	if c.conn == nil {
		err = c.connect(ctx)
	}
	if err == nil {
		err = c.conn.SetDeadline(time.Now().Add(requestTimeout))
	}
	if err == nil {
		// A server can refuse before it has read all, and its reason beats a broken pipe.
		_, _ = c.conn.Write(c.request)
		err = readAnswer(c.in)
	}
	if err == nil {
		return nil
	}
	c.close()
	switch {
	case ctx.Err() != nil || os.IsTimeout(err):
		return errNoAnswer
	case errors.Is(err, io.EOF):
		return errors.New("it closed the connection")
	}
	return err
}

func (c *client) connect(ctx context.Context) error {
	port := cmp.Or(c.server.Port(), map[string]string{"http": "80", "https": "443"}[c.server.Scheme])
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(dialing, "tcp", net.JoinHostPort(c.server.Hostname(), port))
	if err != nil {
		return err
	}
	c.conn, c.unwatch = tcp, context.AfterFunc(ctx, func() { tcp.Close() })
	if c.server.Scheme == "https" {
		secure := tls.Client(tcp, &tls.Config{ServerName: c.server.Hostname()})
		c.conn, err = secure, secure.HandshakeContext(dialing)
	}
	c.in = bufio.NewReader(c.conn)
	return err
}

func (c *client) close() {
	if c.conn != nil {
		c.unwatch()
		c.conn.Close()
		c.conn = nil
	}
}
