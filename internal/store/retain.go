package store

import (
	"context"
	"io/fs"
	"slices"
	"time"
)

const retainEvery = time.Minute

// Retain removes what the options do not keep, now and every minute, until ctx
// ends. It reports each removal, and each that failed.
//
// Whole runs go, those written to longest ago first. The files of topidchart
// are neither counted nor removed.
func (s *Store) Retain(ctx context.Context, report func(RunInfo, error)) {
	if s.opt == (Options{}) {
		return
	}
	ticker := time.NewTicker(retainEvery)
	defer ticker.Stop()
	for {
		s.prune(time.Now(), report)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) prune(now time.Time, report func(RunInfo, error)) {
	entries, err := s.entries()
	if err != nil {
		report(RunInfo{}, err)
		return
	}
	type run struct {
		entry
		fs.FileInfo
	}
	var runs []run
	var total int64
	for _, e := range entries {
		if file, err := s.root.Stat(e.path); err == nil && !e.original {
			runs, total = append(runs, run{e, file}), total+file.Size()
		}
	}
	slices.SortFunc(runs, func(a, b run) int { return a.ModTime().Compare(b.ModTime()) })
	for _, r := range runs {
		old := s.opt.MaxAge > 0 && now.Sub(r.ModTime()) > s.opt.MaxAge
		if !old && (s.opt.MaxBytes <= 0 || total <= s.opt.MaxBytes) {
			return
		}
		info := s.describe(r.entry, r.FileInfo)
		mu := s.lock(r.path)
		err := s.root.Remove(r.path)
		mu.Unlock()
		if err == nil {
			total -= r.Size()
		}
		report(info, err)
	}
}
