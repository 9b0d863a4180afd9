package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/experiment/load"
)

// PortPlaceholder stands for a free port, in a server's command and in what reaches it.
const PortPlaceholder = "{port}"

const (
	readyPoll = 10 * time.Millisecond
	// vacancyTimeout is ample for this machine, where the command will listen.
	vacancyTimeout = 500 * time.Millisecond
)

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("cannot find a free port: %w", err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}

func (m Method) withPort(port string) Method {
	for _, text := range []*string{&m.Load.URL, &m.Client, &m.Ready} {
		*text = strings.ReplaceAll(*text, PortPlaceholder, port)
	}
	return m
}

// HTTPURL checks a URL that the user typed, and gives it a scheme if it has none.
func HTTPURL(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(strings.ReplaceAll(text, PortPlaceholder, "1"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("write an HTTP URL, such as http://localhost:8080/items")
	}
	return text, nil
}

// readiness is how a server shows that it is ready. The zero value is ready at once.
type readiness struct {
	address string    // host:port
	request load.Spec // without a URL, accepting a connection is enough
}

func (m Method) readiness() (readiness, error) {
	r := readiness{request: m.Load}
	if _, port, err := net.SplitHostPort(m.Ready); err == nil && !strings.Contains(port, "/") {
		return readiness{address: m.Ready}, nil
	} else if m.Ready != "" {
		text, err := HTTPURL(m.Ready)
		if err != nil {
			return r, fmt.Errorf("--ready: %w, or a host:port", err)
		}
		r.request = load.Spec{URL: text}
	}
	if u, err := url.Parse(r.request.URL); err == nil && u.Host != "" {
		r.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
	}
	return r, nil
}

func (r readiness) dial(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// checkVacant keeps load away from a server that is not the command's, whose figures would pass for the command's.
func (r readiness) checkVacant(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vacancyTimeout)
	defer cancel()
	if r.address != "" && r.dial(ctx) == nil {
		return fmt.Errorf("something already listens on %s, and would get the load in the command's place. Stop it, or write %s for the port in both the command and the URL. If it is a proxy, name the command's own address with --ready", r.address, PortPlaceholder)
	}
	return nil
}

// wait returns, if the time runs out, why the last whole attempt failed.
func (r readiness) wait(ctx context.Context, timeout time.Duration) (reason error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for r.address != "" {
		err := r.try(ctx)
		if err == nil {
			break
		}
		if ctx.Err() != nil {
			return cmp.Or(reason, errors.New("it did not answer"))
		}
		reason = err
		Sleep(ctx, readyPoll)
	}
	return nil
}

func (r readiness) try(ctx context.Context) error {
	if r.request.URL == "" {
		return r.dial(ctx)
	}
	g, err := load.New(r.request)
	if err != nil {
		return err
	}
	defer g.Close()
	// A 404 or a 401 will not mend with waiting, and the load reports it at once.
	status, err := g.Probe(ctx)
	if err == nil && status >= http.StatusInternalServerError {
		return fmt.Errorf("it answers with status %d", status)
	}
	return err
}
