// This program signs outgoing messages with per-tenant keys kept in a folder,
// the way a mounted secret is.
//
// Fault: to notice rotated keys, it opens, reads and closes the key's file for
// every message.
package main

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type tenant struct {
	keyFile string
	key     []byte
	loaded  time.Time
	lastSig [sha256.Size]byte
}

type signer struct {
	secrets fs.FS
	maxAge  time.Duration
	input   []byte
}

func (s *signer) current(t *tenant) ([]byte, error) {
	if time.Since(t.loaded) < s.maxAge {
		return t.key, nil
	}
	key, err := fs.ReadFile(s.secrets, t.keyFile) // want syscall-churn
	if err != nil {
		return nil, fmt.Errorf("load key: %w", err)
	}
	t.key, t.loaded = key, time.Now()
	return key, nil
}

func (s *signer) sign(t *tenant, message []byte) error {
	key, err := s.current(t)
	if err != nil {
		return err
	}
	s.input = append(append(s.input[:0], message...), key...)
	t.lastSig = sha256.Sum256(s.input)
	return nil
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "trial-keys-"))
	defer os.RemoveAll(dir)

	tenants := make([]tenant, 6)
	for i := range tenants {
		tenants[i].keyFile = fmt.Sprintf("tenant-%d.key", i)
		if err := os.WriteFile(filepath.Join(dir, tenants[i].keyFile), []byte(rand.Text()), 0o600); err != nil {
			log.Panic(err)
		}
	}
	s := &signer{secrets: os.DirFS(dir)}
	if *fixed {
		s.maxAge = 5 * time.Second
	}
	message := make([]byte, 700)
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		for i := range 800 {
			if err := s.sign(&tenants[i%len(tenants)], message); err != nil {
				log.Panic(err)
			}
		}
	}
}
