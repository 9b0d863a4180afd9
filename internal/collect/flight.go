package collect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
)

// LastSnapshot is the Options.Snapshot that stands for the newest.
const LastSnapshot = "last"

// A flightLog is the agent's account of its flight recorder.
type flightLog struct {
	Recorder  string
	Snapshots []flightSnapshot // oldest first
}

type flightSnapshot struct {
	ID     int
	Time   time.Time
	Reason string
}

func (s flightSnapshot) String() string {
	return fmt.Sprintf("%d at %s (%q)", s.ID, s.Time.Local().Format(time.DateTime), s.Reason)
}

// newest lists up to n snapshots.
func (l *flightLog) newest(n int) string {
	var list []string
	for _, s := range slices.Backward(l.Snapshots[max(len(l.Snapshots)-n, 0):]) {
		list = append(list, s.String())
	}
	if more := len(l.Snapshots) - n; more > 0 {
		list = append(list, fmt.Sprint(more, " older"))
	}
	return strings.Join(list, ", ")
}

func (l *flightLog) find(id string) (flightSnapshot, error) {
	for _, s := range slices.Backward(l.Snapshots) {
		if id == LastSnapshot || id == strconv.Itoa(s.ID) {
			return s, nil
		}
	}
	const listed = 8 // all that the agent keeps
	why := "the program has saved no snapshot; it does so by calling agent.Snapshot"
	switch {
	case len(l.Snapshots) > 0:
		why = fmt.Sprintf("there is no snapshot %s; the agent has %s", id, l.newest(listed))
	case l.Recorder == "foreign":
		why = "the agent has no snapshots, since the program runs a flight recorder of its own"
	case l.Recorder == "off":
		why = "the agent has no snapshots, since the program has switched its flight recorder off"
	}
	return flightSnapshot{}, errors.New(why)
}

// mentionSnapshots tells of the snapshots that an agent holds, which a look at the present would pass by.
func (v *visit) mentionSnapshots(ctx context.Context) {
	const mentioned = 3
	var log flightLog
	if v.client.IsAgent() && v.wants(capture.Trace) && v.client.AskAgent(ctx, "snapshots", nil, &log) == nil && len(log.Snapshots) > 0 {
		v.capture.Notes = append(v.capture.Notes, "The program has saved flight recorder snapshots, which --snapshot NUMBER reads: "+log.newest(mentioned)+".")
	}
}

// fetchSnapshot fills the capture with one snapshot alone: profiles of the present would describe another time.
func (v *visit) fetchSnapshot(ctx context.Context) error {
	v.Phase("snapshot")
	var log flightLog
	err := v.askForSnapshots(ctx, &log)
	if err != nil {
		return err
	}
	s, err := log.find(v.Snapshot)
	if err != nil {
		return err
	}
	spool, err := capture.NewSpool()
	if err != nil {
		return err
	}
	c := v.capture
	c.Own(spool)
	if err := v.client.Get(ctx, pprofhttp.Request{Handler: "snapshot", Params: url.Values{"id": {strconv.Itoa(s.ID)}}, Limit: capture.MaxFileBytes}, spool); err != nil {
		return err
	}
	_, _ = v.agentClock(ctx) // for the process's description, without which the trace is still good
	c.Target, c.Start, c.End = []string{v.client.Endpoint.Target()}, s.Time, s.Time
	c.Notes = []string{fmt.Sprintf("This is the time before flight recorder snapshot %s.", s)}
	c.Add(capture.Part{Kind: capture.Trace, Source: fmt.Sprint("snapshot ", s.ID), Start: s.Time, End: s.Time, Data: capture.Section(spool.Reader(), spool.Size())})
	for _, name := range []capture.Kind{capture.CPU, capture.Heap, capture.Goroutine, capture.Block, capture.Mutex, capture.ClockSource} {
		c.Sources = append(c.Sources, capture.Source{Name: string(name), Status: capture.Missing, Reason: "a snapshot holds only a trace"})
	}
	return nil
}

func (v *visit) askForSnapshots(ctx context.Context, log *flightLog) error {
	err := v.client.AskAgent(ctx, "snapshots", nil, log)
	if other, ok := v.client.Endpoint.Unguessed(); ok && pprofhttp.CauseOf(err) == pprofhttp.NotFound {
		v.client.Endpoint = other
		err = v.client.AskAgent(ctx, "snapshots", nil, log)
	}
	if !v.client.IsAgent() && (err == nil || pprofhttp.CauseOf(err) == pprofhttp.NotFound) {
		return errors.New("--snapshot needs gowhy's agent in the program, and it does not answer here")
	}
	return err
}
