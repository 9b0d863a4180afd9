package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

// startExporter returns the URL of the metrics of a process and its descendants.
func startExporter(t *testing.T, pid string, flags ...string) string {
	t.Helper()
	cmd := exec.Command("gowhy", append([]string{"exporter", "--port", "0", "-i", "100ms", "-p", pid}, flags...)...)
	out := must(cmd.StdoutPipe())
	cmd.Stderr = os.Stderr
	ensure(t, cmd.Start())
	t.Cleanup(func() {
		ensure(t, cmd.Process.Signal(syscall.SIGTERM))
		ensure(t, cmd.Wait())
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	ensure(t, err)
	address := strings.TrimSpace(strings.TrimPrefix(line, "Serving metrics at "))
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatalf("it is not on loopback: %s", line)
	}
	return address
}

func scrape(t *testing.T, address string) map[string]float64 {
	t.Helper()
	resp, err := http.Get(address)
	ensure(t, err)
	defer resp.Body.Close()
	values := map[string]float64{}
	for line := range strings.Lines(string(must(io.ReadAll(resp.Body)))) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			values[line[:at]] = must(strconv.ParseFloat(strings.TrimSpace(line[at:]), 64))
		}
	}
	return values
}

func TestExporterSaysWhenANameMatchesNothing(t *testing.T) {
	t.Parallel()
	startWaiter(t, t.TempDir(), "none of the chosen processes", "gowhy", "exporter", "--port", "0", "-p", "no-such-program")
}

func TestExporterKeepsWhatExitedProcessesUsed(t *testing.T) {
	t.Parallel()
	// Each line makes the shell run two workers, of which one is too brief for most samples, and report its children's CPU time.
	const script = `echo; while read _; do sleep 0.4 | "$0" compute >/dev/null; sleep 0.02 | "$0" compute >/dev/null; times; done`
	shell := startWorkload(t, exec.Command("bash", "-c", script, publicCopy(t, buildWorkload(t, strippedPIE), "worker")))
	address := startExporter(t, shell.pid)
	last := scrape(t, address)
	var minutes, user, system float64
	for range 3 {
		must(fmt.Fprintln(shell.in))
		ended := make(chan error, 1)
		go func() {
			_, _ = shell.out.ReadString('\n') // the shell's own time
			_, err := fmt.Sscanf(must(shell.out.ReadString('\n')), "%fm%fs %fm%fs", &minutes, &user, &minutes, &system)
			ended <- err
		}()
		waitUntil(t, "the workers exit", func() bool {
			over, now := len(ended) > 0, scrape(t, address)
			for name, before := range last {
				if after, kept := now[name]; (strings.Contains(name, "_total") || strings.Contains(name, "latency")) && (!kept || after < before) {
					t.Fatalf("%s fell from %v to %v", name, before, after)
				}
			}
			last = now
			return over && now[`gowhy_group_processes{group="worker"}`]+now[`gowhy_group_zombies{group="worker"}`] == 0
		})
		ensure(t, <-ended)
	}
	waitUntil(t, "the groups add up to the kernel's figure", func() bool {
		var sum float64
		for name, value := range scrape(t, address) {
			if strings.HasPrefix(name, "gowhy_group_cpu_seconds_total") {
				sum += value
			}
		}
		return sum > user+system-0.06 && sum < user+system+0.06
	})
	if last[`gowhy_group_cpu_seconds_total{group="worker",mode="user"}`] == 0 {
		t.Errorf("the workers have no CPU time of their own: %v", last)
	}
}

func TestPrometheusScrapesAGoProgramThatExportsNothing(t *testing.T) {
	t.Parallel()
	needRoot(t)
	prometheus := testenv.Program(t, "prometheus")
	target := exec.Command(publicCopy(t, buildWorkload(t, strippedPIE), "silent"), "bursts")
	target.Env = []string{"GOMAXPROCS=3"}
	dir, port := t.TempDir(), freePort(t)
	token, config := filepath.Join(dir, "token"), filepath.Join(dir, "prometheus.yml")
	ensure(t, os.WriteFile(token, []byte("sesame\n"), 0o600))
	address := startExporter(t, startWorkload(t, target).pid, "--server-token-file", token)

	resp, err := http.Get(address)
	ensure(t, err)
	if _ = resp.Body.Close(); resp.StatusCode != http.StatusUnauthorized {
		t.Errorf("without the token: %s", resp.Status)
	}

	ensure(t, os.WriteFile(config, fmt.Appendf(nil, `
global: { scrape_interval: 1s }
scrape_configs:
  - job_name: gowhy
    authorization: { credentials_file: %q }
    static_configs: [{ targets: [%q] }]
`, token, must(url.Parse(address)).Host), 0o600))
	server := exec.CommandContext(t.Context(), prometheus, "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:"+port)
	ensure(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // killed with the context
	const query = `gowhy_go_gomaxprocs{group="silent"} == 3 and gowhy_go_goroutines > 2 and gowhy_go_heap_bytes > 0
		and rate(gowhy_go_sched_latency_seconds_count[5s]) > 0 and on (group) rate(gowhy_group_cpu_seconds_total[5s]) > 0`
	waitUntil(t, "Prometheus has the runtime's figures", func() bool {
		resp, err := http.Get("http://127.0.0.1:" + port + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		var answer struct{ Data struct{ Result []any } }
		return json.NewDecoder(resp.Body).Decode(&answer) == nil && len(answer.Data.Result) == 1
	})
}
