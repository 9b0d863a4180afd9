package store

import (
	"io"
	"testing"

	"github.com/gowhy/gowhy/internal/capture"
)

// The folder was written by the first release's serve and capture. It may never change.
func TestAVersion1FolderStillOpens(t *testing.T) {
	r := openOnly(t, "testdata/v1")
	chart, err := r.Chart(t.Context(), Query{})
	check(t, err)
	if r.Tag != "release" || r.Host != "rig" || r.Samples != 12 || !r.Ended || len(chart.Rows) != 1 {
		t.Fatalf("the run is %+v, with the rows %+v", r.RunInfo, chart.Rows)
	}
	marked := r.CapturesIn(chart)
	if len(marked) != 1 || marked[0].Process != chart.Rows[0].ID {
		t.Fatalf("its captures are %+v", marked)
	}

	// This capture has the kinds of part that package capture's own lacks.
	file, err := r.store.CaptureFile(marked[0].Path)
	check(t, err)
	defer file.Close()
	c, err := capture.Read(io.NewSectionReader(file, 0, marked[0].Bytes))
	check(t, err)
	defer c.Close()
	var log capture.RuntimeLog
	var calls map[string]uint64
	check(t, c.Of(capture.Runtime)[0].DecodeJSON(&log))
	check(t, c.Of(capture.Syscalls)[0].DecodeJSON(&calls))
	if first := log.Readings[0]; *first.GOGC != 100 || *first.GCCycles != 518 || calls["epoll_pwait"] != 1139 {
		t.Errorf("the runtime's first reading is %+v, and the calls are %v", first, calls)
	}
	if c.Of(capture.Perf)[0].Sampling.ClockSeconds == 0 || c.Size(capture.Dump) == 0 || c.Launch.Args[1] != "demo" {
		t.Errorf("the manifest is %+v", c)
	}
}
