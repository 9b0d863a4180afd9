// An object store. A background job lists one bucket on all drives, and one drive has lost it.
//
// Symptom: cpu
// Kind: error loop
// Source: https://github.com/minio/minio/issues/14960
// Lead: busy-loop
package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sort"
	"time"

	"example.com/field/harness"
)

type store struct{ drives []string }

func (s *store) list(bucket string) ([]string, error) {
	seen := map[string]int{}
	var errs []error
	for _, d := range s.drives {
		entries, err := os.ReadDir(filepath.Join(d, bucket))
		if err != nil {
			errs = append(errs, fmt.Errorf("drive %s: %w", d, err))
		}
		for _, e := range entries {
			seen[e.Name()]++
		}
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	var names []string
	for name := range seen {
		names = append(names, name)
	}
	sort.Strings(names)
	return names, nil
}

func (s *store) maintain() {
	for {
		names, err := s.list("meta") // CAUSE
		if err != nil {
			if harness.Fixed {
				time.Sleep(time.Second)
			}
			continue // CAUSE
		}
		harness.Sink.Add(int64(len(names)))
		time.Sleep(time.Minute)
	}
}

func (s *store) get(n int) uint32 {
	return crc32.ChecksumIEEE(harness.Must(os.ReadFile(filepath.Join(s.drives[n%3], "meta", fmt.Sprint("obj", n%30)))))
}

func main() {
	harness.Start()
	root := harness.TempDir()
	s := &store{}
	for d := range 4 {
		dir := filepath.Join(root, fmt.Sprint("drive", d))
		s.drives = append(s.drives, dir)
		for i := 0; i < 30 && d < 3; i++ {
			harness.Check(os.MkdirAll(filepath.Join(dir, "meta"), 0o700))
			harness.Check(os.WriteFile(filepath.Join(dir, "meta", fmt.Sprint("obj", i)), make([]byte, 32<<10), 0o600))
		}
	}
	go s.maintain()
	go harness.Pace(400, func(n int) { harness.Sink.Add(int64(s.get(n))) })
	harness.Run()
}
