// Plays a podcast in a terminal, below a list of episodes.
//
// Symptom: cpu
// Kind: too frequent timer
// Source: https://github.com/goulinkh/podcast-cli/pull/8
// Lead: frequent-wakeups
package main

import (
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"example.com/field/harness"
)

const (
	samplesPerFrame = 1152
	framesPerSecond = 38
)

type playback struct{ frames atomic.Int64 }

func (p *playback) decodeFrame(n int) {
	level := 0.0
	for i := range samplesPerFrame {
		level += math.Abs(math.Sin(float64(n*samplesPerFrame+i) / 16))
	}
	harness.Sink.Add(int64(level))
	p.frames.Add(1)
}

func (p *playback) position() time.Duration {
	return time.Duration(p.frames.Load()) * time.Second / framesPerSecond
}

func main() {
	harness.Start()
	audio := &playback{}
	var episodes episodeList
	for i := range 48 {
		episodes = append(episodes, fmt.Sprintf("Episode %d: news of the week", i+1))
	}
	s := &screen{
		terminal: harness.Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0)),
		widgets:  []widget{episodes, gauge{audio: audio, length: time.Hour}},
	}
	go s.refresh()
	go harness.Pace(framesPerSecond, audio.decodeFrame)
	harness.Run()
}
