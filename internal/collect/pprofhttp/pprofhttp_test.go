package pprofhttp

import (
	"strings"
	"testing"
)

func TestParseEndpoint(t *testing.T) {
	for target, want := range map[string]string{
		"localhost:6060":   "http://localhost:6060/debug/pprof",
		":6060":            "http://localhost:6060/debug/pprof",
		"[::1]:6060/":      "http://[::1]:6060/debug/pprof",
		"api/debug/pprof/": "http://api/debug/pprof",
		"https://api/app":  "https://api/app/debug/pprof",
		"https://api/app/debug/pprof/profile?seconds=30": "https://api/app/debug/pprof",
		"http://ann:hunter2@api:80/admin/pprof":          "http://api:80/admin/pprof",
		"api:80/internal/profiles/heap?key=hunter2":      "http://api:80/internal/profiles",
	} {
		e, err := ParseEndpoint(target, false)
		if err != nil || e.String() != want || !LooksLikeURL(target) {
			t.Errorf("%s: got %s, %v; want %s", target, e, err, want)
		}
		if again, err := ParseEndpoint(e.Target(), false); err != nil || again.String() != want {
			t.Errorf("%s: its target %s reads as %s, %v", target, e.Target(), again, err)
		}
	}
	for _, file := range []string{"cpu.pprof", `C:\profiles\cpu.pprof`, "dumps/12:30", "./debug/pprof", "-"} {
		if LooksLikeURL(file) {
			t.Errorf("%s looks like a URL", file)
		}
	}
	for _, bad := range []string{"ftp://api", "http://", "http://ann:hunter2%zz@api", "http://ann:hunter2/x@api"} {
		if _, err := ParseEndpoint(bad, false); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestParseMetrics(t *testing.T) {
	m, err := parseMetrics([]byte("# HELP process_cpu_seconds_total 9\r\n" +
		"process_cpu_seconds_total{app=\"a b\"} 1.25e+02 1700000000\r\ngo_info{version=\"go1.22.1\"} 1\r\nprocess_cpu_seconds_total_created 5\ngo_goroutines NaN"))
	if want := (Metrics{CPUSeconds: 125, GoVersion: "go1.22.1"}); err != nil || m != want {
		t.Errorf("got %+v, %v", m, err)
	}
	for page, want := range map[string]string{
		"<html>": "has no process_cpu",
		"process_cpu_seconds_total{pid=\"1\"} 1\nprocess_cpu_seconds_total{pid=\"2\"} 1\n": "several processes",
	} {
		if _, err := parseMetrics([]byte(page)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
