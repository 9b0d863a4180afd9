// This program keeps a leaderboard that is re-ranked several times a second
// while players look up their rank. It has mutex profiling on.
//
// Fault: the board is sorted while the write lock is held, so every reader
// waits out the whole sort.
package main

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type board[S cmp.Ordered] struct {
	mu     sync.RWMutex
	ranked []S
	spare  []S
}

func (b *board[S]) rank(score S) int {
	b.mu.RLock() // want lock-contention
	defer b.mu.RUnlock()
	i, _ := slices.BinarySearch(b.ranked, score)
	return len(b.ranked) - i
}

func (b *board[S]) reload(scores []S) {
	b.mu.Lock() // want lock-contention
	defer b.mu.Unlock()
	copy(b.ranked, scores)
	slices.Sort(b.ranked)
}

func (b *board[S]) reloadAside(scores []S) {
	copy(b.spare, scores)
	slices.Sort(b.spare)
	b.mu.Lock()
	b.ranked, b.spare = b.spare, b.ranked
	b.mu.Unlock()
}

func player(b *board[float64]) {
	score := rand.Float64()
	for {
		time.Sleep(10*time.Millisecond + rand.N(30*time.Millisecond))
		if b.rank(score) > 1000 {
			score += (1 - score) / 1000
		}
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	runtime.SetMutexProfileFraction(5)

	scores := make([]float64, 700_000)
	for i := range scores {
		scores[i] = rand.Float64()
	}
	b := &board[float64]{ranked: slices.Clone(scores), spare: slices.Clone(scores)}
	reload := b.reload
	if *fixed {
		reload = b.reloadAside
	}
	reload(scores)
	for range 50 {
		go player(b)
	}
	for ctx.Err() == nil {
		time.Sleep(40 * time.Millisecond)
		for range 500 {
			scores[rand.IntN(len(scores))] = rand.Float64()
		}
		reload(scores)
	}
}
