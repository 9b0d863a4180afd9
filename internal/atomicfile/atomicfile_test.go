package atomicfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOldContentStaysUntilCommit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect := func(content string, files int) {
		t.Helper()
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if string(got) != content || len(entries) != files {
			t.Fatalf("content %q in %d files, want %q in %d", got, len(entries), content, files)
		}
	}
	for _, commit := range []bool{false, true} {
		f, err := Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := f.WriteString("new"); err != nil {
			t.Fatal(err)
		}
		expect("old", 2)
		want := "old"
		if commit {
			if want, err = "new", f.Commit(); err != nil {
				t.Fatal(err)
			}
		}
		f.Discard()
		expect(want, 1)
	}
}

func TestErrorsNameTheDestination(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "missing", "out")} {
		if _, err := Create(path); err == nil || !strings.Contains(err.Error(), filepath.Base(path)+":") {
			t.Errorf("Create(%s): %v", path, err)
		}
	}
}
