package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"example.com/field/harness"
)

const checkInterval = 500 * time.Millisecond

type daemon interface {
	Ping(ctx context.Context) error
}

type socketDaemon struct{ path string }

func (d socketDaemon) Ping(ctx context.Context) error {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "unix", d.path)
	if err != nil {
		return fmt.Errorf("reach the runtime: %w", err)
	}
	return conn.Close()
}

type supervisor struct {
	daemon   daemon
	log      *slog.Logger
	failures int
}

func (s *supervisor) monitor(ctx context.Context) {
	for ctx.Err() == nil { // CAUSE
		if err := s.daemon.Ping(ctx); err != nil { // CAUSE
			s.failures++
			s.log.Warn("the runtime does not answer", "failures", s.failures, "error", err)
			if harness.Fixed {
				time.Sleep(checkInterval)
			}
			continue // CAUSE
		}
		s.failures = 0
		time.Sleep(checkInterval)
	}
}
