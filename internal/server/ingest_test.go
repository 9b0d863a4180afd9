package server

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/internal/recording/madeup"
	"github.com/gowhy/gowhy/internal/store"
)

func TestUploadsAreCheckedAndStayInTheFolder(t *testing.T) {
	recordingOf := func(seed uint64) string {
		var data bytes.Buffer
		if err := madeup.New(madeup.Options{Seed: seed, Processes: 2, Threads: 1}).Record(&data, 3); err != nil {
			t.Fatal(err)
		}
		return data.String()
	}
	outer, whole := t.TempDir(), recordingOf(1)
	s, err := store.Open(filepath.Join(outer, "runs"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	url := start(t, Options{}, Charts(s))
	const typed = "Content-Type: " + recording.UploadType
	for _, c := range []struct {
		path, header, body string
		status             int
	}{
		{"/a/b/samples?offset=0", typed, whole, 204},
		{"/a/b/samples?offset=0", typed, whole, 204},
		{"/a/b/samples?offset=0", typed, recordingOf(2), 409},
		{"/a/c/samples?offset=16", typed, whole[16:], 409},
		{"/a/c/samples?offset=0", "Content-Type: text/plain", whole, 415},
		{"/a/c/samples", typed, whole, 400},
		{"/a/c/samples?offset=-1", typed, "", 400},
		{"/a/c/samples?offset=0", typed, whole[:len(whole)-1], 400},
		{"/a/c/samples?offset=0", typed, "text", 400},
		{"/a/c/samples?offset=0", typed, strings.Repeat("x", recording.MaxUpload+1), 413},
		{"/%2e%2e/c/samples?offset=0", typed, whole, 400},
		{"/a/..%2f..%2fc/samples?offset=0", typed, whole, 400},
		{"/a%5c..%5c../c/samples?offset=0", typed, whole, 400},
		{"/a/c%00/samples?offset=0", typed, whole, 400},
	} {
		if got := ask(t, "POST", url+c.path, c.header, c.body); got.status != c.status {
			t.Errorf("%s: status %d, want %d: %s", c.path, got.status, c.status, got.body)
		}
	}
	beside, _ := filepath.Glob(filepath.Join(outer, "*"))
	files, _ := filepath.Glob(filepath.Join(outer, "runs", "*", "*"))
	if stored, _ := os.ReadFile(filepath.Join(outer, "runs", "a", "b.topid")); len(beside) != 1 || len(files) != 1 || string(stored) != whole {
		t.Errorf("there are %q and %q, and the run has %d bytes of %d", beside, files, len(stored), len(whole))
	}
}
