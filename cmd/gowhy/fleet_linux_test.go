package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/monitor/upload"
	"github.com/gowhy/gowhy/internal/recording/madeup"
)

// serve starts gowhy serve, and returns its URL and what kills it with SIGKILL.
func serve(t *testing.T, dir, address string) (url string, kill func()) {
	t.Helper()
	cmd := exec.Command("gowhy", "serve", "--dir", dir, "--listen", address)
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // if it has ended, the samples are missing
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("gowhy serve did not start on %s: %v", address, err)
	}
	return strings.TrimSpace(line[strings.LastIndex(line, " "):]), kill
}

func TestAFleetLosesNothingWhenTheServerIsKilled(t *testing.T) {
	t.Parallel()
	const hosts, samples, kills = 200, 12, 3
	machine := func(host int) *madeup.Machine {
		return madeup.New(madeup.Options{Seed: uint64(host), Processes: 30, Threads: 3, Busy: 0.3, Churn: 0.3})
	}
	// On an address of its own, no other test can take the port while the server is down.
	dir := t.TempDir()
	url, kill := serve(t, dir, fmt.Sprintf("127.99.%d.%d:0", rand.N(256), 1+rand.N(254)))

	var sampling sync.WaitGroup
	var outages atomic.Int64
	files := make([]string, hosts)
	for host := range hosts {
		sampling.Go(func() {
			time.Sleep(time.Duration(host) * time.Second / hosts)
			m := machine(host)
			o := upload.Options{Server: url, SpoolBytes: 1 << 20, Patience: time.Minute, Note: func(string, ...any) { outages.Add(1) }}
			u, err := upload.Start(o, m.Header(), "")
			if err != nil {
				t.Error(err)
				return
			}
			files[host] = filepath.Join(dir, strings.TrimPrefix(u.URL(), url)+".topid")
			for range samples {
				time.Sleep(time.Second)
				err = errors.Join(err, u.Write(m.Next()))
			}
			if err = errors.Join(err, u.Close()); err != nil {
				t.Errorf("host %d: %v", host, err)
			}
		})
	}
	for range kills {
		time.Sleep(2 * time.Second)
		kill()
		time.Sleep(1200 * time.Millisecond)
		_, kill = serve(t, dir, strings.TrimPrefix(url, "http://"))
	}
	sampling.Wait()

	for host, file := range files {
		data, err := os.ReadFile(file)
		if err = errors.Join(err, machine(host).Check(data, samples)); err != nil {
			t.Errorf("host %d: %v", host, err)
		}
	}
	if stored, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(stored) != hosts || outages.Load() == 0 {
		t.Errorf("there are %d runs, and the hosts noted an outage %d times", len(stored), outages.Load())
	}
}
