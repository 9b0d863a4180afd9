package server

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/store"
	"github.com/gowhy/gowhy/internal/testenv"
)

const asBrowser = "Accept: text/html"

// chartJSON is the part of the documented answer that these tests read.
type chartJSON struct {
	Schema         int
	Chart, Threads struct {
		CPU, Memory []struct{ Name string }
		Rows        []struct {
			ID, Name string
			Samples  int
			CPU      struct{ Mean, P95, Peak float64 }
		}
	}
}

func getChart(t *testing.T, url string) (c chartJSON) {
	t.Helper()
	got := ask(t, "GET", url, "", "")
	if err := json.Unmarshal([]byte(got.body), &c); err != nil || c.Schema != 1 {
		t.Fatalf("%s: %v: %.200s", url, err, got.body)
	}
	return c
}

func names(series []struct{ Name string }) (all []string) {
	for _, s := range series {
		all = append(all, s.Name)
	}
	return all
}

func TestChartFollowsTheURL(t *testing.T) {
	url := serveCharts(t, Options{})
	newHost(t, url+"/nightly/one").record(3000)
	chart := url + runsAPI + "/nightly/one/chart"
	for query, want := range map[string][]string{
		"":                   {"api", "database", hostileName, "backup", "other"},
		"?filter=2,10,10,20": {"api", "database", hostileName, "backup", "other"},
		"?filter=35,500,0,0": {"api", "other"},
		"?last=60":           {"api", "database", hostileName, "other"},
		fmt.Sprintf("?to=%d", began.UnixMilli()+60e3): {"api", "database", hostileName, "other"},
	} {
		if got := names(getChart(t, chart+query).Chart.CPU); !slices.Equal(got, want) {
			t.Errorf("%q draws %q, want %q", query, got, want)
		}
	}
	api := getChart(t, chart).Chart.Rows[0]
	one := getChart(t, chart+"?process="+api.ID)
	if got := names(one.Chart.Memory); !slices.Equal(got, []string{"api"}) {
		t.Errorf("the memory of one process has %q", got)
	}
	if got := names(one.Threads.CPU); len(got) < 2 || got[0] != "handler" || got[1] != "poller" {
		t.Errorf("its threads are %q", got)
	}
}

func TestRoutes(t *testing.T) {
	url := serveCharts(t, Options{})
	for _, run := range []string{"/nightly/one", "/static/api", "/api/runs", "/login/pie"} {
		newHost(t, url+run).record(3)
	}
	for _, c := range []struct {
		path   string
		status int
		want   string
	}{
		{"/", 200, `"nightly"`},
		{"/nightly/", 200, `"tag":"nightly"`},
		{"/nightly/one", 200, "database"},
		{"/nightly/one/", 200, "database"},
		{"/nightly/one/pie", 200, "pie.js"},
		{"/nightly/one/info", 200, `model name`},
		{"/nightly/one/snapshot", 200, "cron --serve"},
		{"/static/api", 200, "database"},
		{"/api/runs", 200, "database"},
		{"/login/pie", 200, "run.js"},
		{"/nightly/one?from=1&to=2", 200, "run.js"},
		{"/nightly/one?from=8e12", 200, "run.js"},
		{"/nightly/one?process=7-7", 200, "run.js"},
		{"/nightly/one?process=gone", 404, "gone"},
		{"/nightly/one?filter=1,2", 400, "filter"},
		{"/nightly/one?from=NaN", 400, "Unix milliseconds"},
		{"/nightly/one?from=2&to=1", 400, "is after"},
		{"/nightly/one?last=-1", 400, "seconds"},
		{"/nightly/two", 404, "no run"},
		{"/%2e%2e/one", 404, "no run"},
		{"/nightly/..%2fnightly%2fone/info", 404, "no run"},
		{"/-/api/runs/nightly/one/tree", 200, `"command":"cron --serve"`},
	} {
		for _, header := range []string{"", asBrowser} {
			got := ask(t, "GET", url+c.path, header, "")
			if got.status != c.status || !strings.Contains(got.body, c.want) {
				t.Errorf("%s with %q: status %d, want %d and %q in %.200q", c.path, header, got.status, c.status, c.want, got.body)
			}
			isPage := strings.HasPrefix(got.header.Get("Content-Type"), "text/html")
			if isPage && (strings.Contains(got.body, "<img") || got.header.Get("Content-Security-Policy") == "") || strings.Contains(got.body, "\x1b") {
				t.Errorf("%s with %q lets text act: %.200q", c.path, header, got.body)
			}
		}
	}
}

func TestShowsTheOriginalsFolderWithoutChangingIt(t *testing.T) {
	dir := testenv.Corpus(t, "topid/topidata")[0]
	list := func() (files []string) {
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			files = append(files, path)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return files
	}
	before := list()
	s, err := store.OpenFile(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	url := start(t, Options{}, Recordings(s))

	run, _ := strings.CutSuffix(ask(t, "GET", url+"/?filter=0,0,0,0", "", "").header.Get("Location"), "?filter=0,0,0,0")
	if run != "/nightly/20261225-bkbcwwxl" {
		t.Fatalf("/ leads to %q", run)
	}
	if busiest := getChart(t, url+runsAPI+run+"/chart").Chart.Rows[0]; busiest.Name != "sha256sum" || busiest.Samples != 7 {
		t.Errorf("the busiest process is %+v", busiest)
	}
	for path, want := range map[string]string{"/info": "$ echo build 42", "/snapshot": "sha256sum"} {
		if got := ask(t, "GET", url+run+path, "", ""); !strings.Contains(got.body, want) {
			t.Errorf("%s lacks %q: %s", path, want, got.body)
		}
	}
	if got := ask(t, "POST", url+run+"/samples?offset=0", "", ""); got.status != 404 {
		t.Errorf("a viewer answers an upload with %d", got.status)
	}
	if after := list(); !slices.Equal(before, after) {
		t.Errorf("the folder now holds %q", after)
	}
}
