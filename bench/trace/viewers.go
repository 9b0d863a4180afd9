//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/bench/internal/measure"
)

// serve starts a viewer, and calls use with the address in the first of its lines that has one.
// Use returns the moment at which the viewer was ready. The peak memory is that of the whole visit.
func serve(cmd *exec.Cmd, use func(address string) (ready time.Time, err error)) (measure.Cost, error) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return measure.Cost{}, err
	}
	cmd.Stderr = cmd.Stdout
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return measure.Cost{}, err
	}
	var ready time.Time
	err = fmt.Errorf("%s ended without an address", cmd.Path)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if at := strings.Index(lines.Text(), "http://"); at >= 0 {
			ready, err = use(lines.Text()[at:])
			break
		}
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // it reports the kill
	return measure.Cost{Seconds: ready.Sub(began).Seconds(), PeakMB: measure.PeakMB(cmd)}, err
}

// standardViewer takes go tool trace for ready once it listens, before it has drawn anything.
func standardViewer(tool, file string) (measure.Cost, error) {
	cmd := exec.Command(tool, "-http=127.0.0.1:0", file)
	cmd.Env = append(os.Environ(), "BROWSER=true") // a program that opens nothing
	return serve(cmd, func(string) (time.Time, error) { return time.Now(), nil })
}

// view takes gowhy view for ready once it has sent the findings, the tables and the whole timeline.
func view(gowhy, file string, then func(*visit) error) (measure.Cost, error) {
	return serve(exec.Command(gowhy, "view", "--no-open", file), func(address string) (time.Time, error) {
		base, err := url.Parse(address)
		if err != nil {
			return time.Time{}, err
		}
		v := &visit{base: base}
		err = errors.Join(v.get("diagnosis", new(any)), v.get("trace/stats", &v.stats))
		if err == nil {
			_, err = v.timeline(0, v.stats.Duration, "procs")
		}
		ready := time.Now()
		if err == nil && then != nil {
			err = then(v)
		}
		return ready, err
	})
}

// A visit asks gowhy view what its pages would.
type visit struct {
	base  *url.URL
	stats struct {
		Duration time.Duration `json:"duration_ns"`
	}
	waits []time.Duration
}

func (v *visit) get(route string, answer any) error {
	began := time.Now()
	response, err := http.Get("http://" + v.base.Host + "/-/api/" + route)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", route, text)
	}
	err = json.NewDecoder(response.Body).Decode(answer)
	v.waits = append(v.waits, time.Since(began))
	return err
}

type event struct {
	Goroutine int64
	Task      uint64
}

// timeline returns the single events in view, if there are few enough.
func (v *visit) timeline(from, to time.Duration, lanes string) ([]event, error) {
	var view struct{ Slices []event }
	err := v.get(fmt.Sprintf("trace/timeline?from=%d&to=%d&pixels=1200&lanes=%s", from, to, lanes), &view)
	return view.Slices, err
}

// places is enough to fill the viewer's cache of decoded generations several times over.
const places = 8

// browse zooms from the whole trace down to single events at several places, and opens a task and its goroutine at each.
func browse(v *visit) error {
	v.waits = nil
	for place := range time.Duration(places) {
		middle := v.stats.Duration * (2*place + 1) / (2 * places)
		var events []event
		half := v.stats.Duration / (2 * places)
		for err := error(nil); len(events) == 0; half /= 4 {
			if events, err = v.timeline(middle-half, middle+half+1, "procs"); err != nil {
				return err
			}
			if half == 0 {
				return fmt.Errorf("no zoom shows an event at %v", middle)
			}
		}
		for _, e := range events {
			if e.Task == 0 {
				continue
			}
			_, err := v.timeline(middle-half, middle+half+1, fmt.Sprint("goroutines&ids=", e.Goroutine))
			if err = errors.Join(err, v.get(fmt.Sprint("trace/task?id=", e.Task), new(any))); err != nil {
				return err
			}
			break
		}
	}
	slices.Sort(v.waits)
	fmt.Printf("  browsed to single events at %d places: %d views, median %.2f s, slowest %.2f s\n",
		places, len(v.waits), v.waits[len(v.waits)/2].Seconds(), v.waits[len(v.waits)-1].Seconds())
	return nil
}
