// A session service that keeps its tokens in a cache, trimmed by a goroutine of its own.
//
// Symptom: cpu
// Kind: idle spin
// Source: https://github.com/maypok86/otter/issues/20
// Lead: busy-loop
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"example.com/field/harness"
)

// journal is a ring with one writer and one reader.
type journal struct {
	ring          [4096]string
	written, read atomic.Uint64
	bell          chan struct{}
}

func (j *journal) put(key string) {
	j.ring[j.written.Load()%4096] = key
	j.written.Add(1)
	select {
	case j.bell <- struct{}{}:
	default:
	}
}

func (j *journal) take() string {
	for j.read.Load() == j.written.Load() { // CAUSE
		if harness.Fixed {
			<-j.bell
			continue
		}
		runtime.Gosched() // CAUSE
	}
	return j.ring[(j.read.Add(1)-1)%4096]
}

type service struct {
	tokens sync.Map
	added  journal
}

func (s *service) trim() {
	var kept [2000]string
	for i := 0; ; i = (i + 1) % len(kept) {
		key := s.added.take()
		s.tokens.Delete(kept[i])
		kept[i] = key
	}
}

func (s *service) token(user string) string {
	if t, ok := s.tokens.Load(user); ok {
		return t.(string)
	}
	sum := sha256.Sum256([]byte(user))
	for range 200 {
		sum = sha256.Sum256(sum[:])
	}
	t := hex.EncodeToString(sum[:])
	s.tokens.Store(user, t)
	s.added.put(user)
	return t
}

func main() {
	harness.Start()
	s := &service{added: journal{bell: make(chan struct{}, 1)}}
	go s.trim()
	go harness.Pace(600, func(n int) { harness.Sink.Add(int64(len(s.token("user" + strconv.Itoa(n*n%9973))))) })
	harness.Run()
}
