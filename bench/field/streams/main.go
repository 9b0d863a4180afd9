// Takes in batches of log lines, and keeps the labels and totals of the latest streams.
//
// Symptom: memory
// Kind: small reference pins a big buffer
// Source: https://github.com/grafana/loki/issues/13123
package main

import (
	"fmt"
	"strings"

	"example.com/field/harness"
)

const (
	maxStreams = 3000
	batchBytes = 63 << 10
)

type batch struct {
	labels string
	lines  string
}

// decode splits a frame into its first line, which holds the labels, and the rest.
func decode(frame []byte) batch {
	text := string(frame)                       // CAUSE
	labels, lines, _ := strings.Cut(text, "\n") // CAUSE
	return batch{labels: labels, lines: lines}
}

type stream struct {
	labels string
	lines  int
	errors int
}

type ingester struct {
	streams map[string]*stream
	byAge   []*stream
}

func (in *ingester) streamFor(labels string) *stream {
	if s, ok := in.streams[labels]; ok {
		return s
	}
	if len(in.byAge) == maxStreams {
		delete(in.streams, in.byAge[0].labels)
		in.byAge[0] = nil
		in.byAge = in.byAge[1:]
	}
	if harness.Fixed {
		labels = strings.Clone(labels)
	}
	s := &stream{labels: labels} // CAUSE
	in.streams[labels] = s       // CAUSE
	in.byAge = append(in.byAge, s)
	return s
}

func (in *ingester) push(frame []byte) {
	b := decode(frame)
	s := in.streamFor(b.labels)
	s.lines += strings.Count(b.lines, "\n")
	s.errors += strings.Count(b.lines, "status=500")
	harness.Sink.Add(int64(s.lines + s.errors))
}

func main() {
	harness.Start()
	const line = "level=info method=GET path=/cart status=200 took=3ms\n"
	lines := strings.Repeat(line, batchBytes/len(line))
	in := &ingester{streams: map[string]*stream{}}
	var frame []byte
	go harness.Pace(100, func(n int) {
		frame = fmt.Appendf(frame[:0], "{app=\"shop\",pod=\"shop-%d\"}\n", n/2)
		frame = append(frame, lines...)
		in.push(frame)
	})
	harness.Run()
}
