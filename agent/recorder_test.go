package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime/trace"
	"strings"
	"sync"
	"testing"
	"time"
)

// freshRecorder gives the test the recorder of a process that has just begun.
func freshRecorder(t *testing.T) {
	reset := func() {
		flight.configure(0)
		flight = recorder{}
	}
	reset()
	t.Cleanup(reset)
}

func TestSnapshotHoldsThePast(t *testing.T) {
	freshRecorder(t)
	if h := Handler(); trace.IsEnabled() || !strings.Contains(ask(h, "/snapshots").Body.String(), `"recorder":"idle"`) {
		t.Fatal("an idle agent records")
	}
	h := Handler(FlightRecorder(time.Minute))
	trace.Log(context.Background(), "", "before the snapshot")
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() { _ = Snapshot(strings.Repeat("é", 1000)) })
	}
	wg.Wait()
	var list snapshotList
	if askJSON(t, "/snapshots", &list); len(list.Snapshots) != 1 || list.Skipped != 49 || list.Recorder != "on" || len(list.Snapshots[0].Reason) != maxReasonBytes {
		t.Fatalf("%+v", list)
	}
	if got := ask(h, "/snapshot?id=1").Body.Bytes(); len(got) != list.Snapshots[0].Bytes || !bytes.Contains(got, []byte("before the snapshot")) {
		t.Errorf("%d bytes, without the log or not as listed", len(got))
	}
	if w := ask(h, "/trace?seconds=0.01"); w.Code != 200 || !trace.IsEnabled() {
		t.Errorf("a trace beside the recorder: %d", w.Code)
	}
}

func TestFirstSnapshotStartsTheRecorder(t *testing.T) {
	freshRecorder(t)
	if err := Snapshot("first"); err != nil {
		t.Fatal(err)
	}
	trace.Log(context.Background(), "", "between the two")
	eventually(t, "a second snapshot", func() bool { return Snapshot("second") == nil })
	if !strings.Contains(ask(Handler(), "/snapshot").Body.String(), "between the two") {
		t.Error("the second snapshot lacks the time before it")
	}
	if Handler(FlightRecorder(0)); !errors.Is(Snapshot("third"), errSwitchedOff) || trace.IsEnabled() {
		t.Error("the recorder cannot be switched off")
	}
}

func TestProgramsOwnRecorderIsLeftAlone(t *testing.T) {
	freshRecorder(t)
	own := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	if err := own.Start(); err != nil {
		t.Fatal(err)
	}
	defer own.Stop()
	Handler(FlightRecorder(time.Second))
	if err := Snapshot("slow"); err == nil || !strings.Contains(err.Error(), "of its own") || flight.list().Recorder != "foreign" {
		t.Errorf("%v, %+v", err, flight.list())
	}
	Handler(FlightRecorder(0))
	if _, err := own.WriteTo(io.Discard); err != nil || !trace.IsEnabled() {
		t.Errorf("the program's recorder was disturbed: %v", err)
	}
}

func TestOldSnapshotsMakeWay(t *testing.T) {
	var r recorder
	for _, step := range []struct{ times, bytes, kept int }{{20, 1, keptSnapshots}, {4, 15e6, 2}, {1, 50e6, 1}} {
		for range step.times {
			r.keep(snapshot{Bytes: step.bytes}, false)
		}
		if len(r.kept) != step.kept || r.kept[len(r.kept)-1].ID != r.taken {
			t.Errorf("after %+v: %+v", step, r.kept)
		}
	}
}
