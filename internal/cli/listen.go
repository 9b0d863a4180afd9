package cli

import (
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gowhy/gowhy/internal/server"
)

// listenFlags are the options of every command that serves HTTP.
type listenFlags struct {
	options server.Options
	host    string
	port    uint16
}

// addFlags declares the flags. A default port of 0 takes a free one.
func (l *listenFlags) addFlags(flags *pflag.FlagSet, port uint16) {
	flags.StringVar(&l.host, "listen", "127.0.0.1", "the `address` to listen on, as HOST or HOST:PORT; beyond loopback it needs a token")
	flags.Uint16Var(&l.port, "port", port, "the `port` to listen on; 0 takes a free one")
	flags.StringVar(&l.options.TokenFile, "server-token-file", "", "admit only clients with the token in this `file` (or set "+server.TokenVariable+")")
	flags.StringVar(&l.options.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&l.options.KeyFile, "tls-key", "", "the PEM `file` with the certificate's key")
}

// listen binds the address. Its error is marked as a failure or as wrong usage already.
func (l *listenFlags) listen() (*server.Listener, error) {
	o := l.options
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	o.Address = l.host
	if _, _, err := net.SplitHostPort(l.host); err != nil {
		o.Address = net.JoinHostPort(strings.Trim(l.host, "[]"), strconv.Itoa(int(l.port)))
	}
	listener, err := server.Listen(o)
	if err != nil {
		return nil, failed(err)
	}
	if listener.TokenInClear() {
		warn("the token and the data cross the network unencrypted; --tls-cert and --tls-key prevent that")
	}
	return listener, nil
}
