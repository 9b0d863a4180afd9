package agent

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
)

// routes lists what is served besides the profiles of runtime/pprof.
var routes = []struct {
	name, about string
	serve       http.HandlerFunc
}{
	{"profile", "CPU profile, over ?seconds=30", serveCPU},
	{"trace", "execution trace, over ?seconds=1", serveTrace},
	{"process", "the build, the CPU clock and the kernel's counters", serveProcess},
	{"runtime", "runtime/metrics", serveMetrics},
	{"snapshots", "the flight recorder's snapshots", flight.serveList},
	{"snapshot", "one of them as an execution trace: ?id=N, or the last", flight.serveSnapshot},
	{"cmdline", "the command line", serveCommandLine},
	{"symbol", "names for addresses", serveSymbols},
}

func route(w http.ResponseWriter, r *http.Request) {
	full := "/" + r.URL.Path // http.StripPrefix can leave it without a slash
	name := path.Base(full)
	if r.Method != http.MethodGet && (r.Method != http.MethodPost || name != "symbol") {
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "the agent takes only GET", http.StatusMethodNotAllowed)
		return
	}
	if strings.HasSuffix(full, "/") {
		serveIndex(w, "./")
		return
	}
	// A program's own profile may have slashes in its name, so the longest match counts.
	var profile *pprof.Profile
	for _, p := range pprof.Profiles() {
		if strings.HasSuffix(full, "/"+p.Name()) && (profile == nil || len(p.Name()) > len(profile.Name())) {
			profile = p
		}
	}
	for _, known := range routes {
		if known.name == name && (profile == nil || profile.Name() == name) {
			known.serve(w, r)
			return
		}
	}
	switch {
	case profile != nil:
		serveProfile(w, r, profile)
	case name == "pprof":
		serveIndex(w, "pprof/")
	default:
		http.Error(w, "the agent has no such profile", http.StatusNotFound)
	}
}

func serveIndex(w http.ResponseWriter, base string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, "<!doctype html>\n<title>gowhy agent</title>\n<h1>gowhy agent</h1>\n<p>Give this page's address to <code>gowhy diagnose</code>.\n<ul>\n")
	item := func(name, query, about string) {
		fmt.Fprintf(w, "<li><a href=\"%s\">%s</a> %s\n", html.EscapeString(base+name+query), html.EscapeString(name), about)
	}
	for _, p := range pprof.Profiles() {
		about := ""
		if samplerOf(p) != nil {
			about = "?seconds=10 switches sampling on for that long"
		}
		item(p.Name(), "?debug=1", about)
	}
	for _, known := range routes {
		item(known.name, "", known.about)
	}
	fmt.Fprint(w, "</ul>\n")
}

func serveJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

// refuse marks its text so that go tool pprof shows it.
func refuse(w http.ResponseWriter, status int, text string) {
	w.Header().Set("X-Go-Pprof", "1")
	w.Header().Del("Content-Disposition")
	http.Error(w, text, status)
}

func sendAsFile(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", path.Base(name)))
}

func sendAsText(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/plain; charset=utf-8") }

func serveCommandLine(w http.ResponseWriter, _ *http.Request) {
	sendAsText(w)
	fmt.Fprint(w, strings.Join(os.Args, "\x00"))
}

// maxSymbolBytes is some 400,000 addresses.
const maxSymbolBytes = 8 << 20

// serveSymbols speaks pprof's symbolz protocol: addresses joined by plus signs, in the body or the query.
func serveSymbols(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSymbolBytes))
	if err != nil {
		refuse(w, http.StatusBadRequest, "cannot read the addresses: "+err.Error())
		return
	}
	sendAsText(w)
	fmt.Fprintln(w, "num_symbols: 1") // any number above 0 says that there are symbols
	for word := range strings.SplitSeq(r.URL.RawQuery+"+"+string(body), "+") {
		pc, _ := strconv.ParseUint(strings.TrimSpace(word), 0, 64)
		if f := runtime.FuncForPC(uintptr(pc)); f != nil {
			fmt.Fprintf(w, "%#x %s\n", pc, f.Name())
		}
	}
}
