package agent

import (
	"bytes"
	"context"
	"net/http"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"
)

// maxWindow bounds what a client that vanishes without a word can leave switched on.
const maxWindow = time.Hour

// openWindow returns a context that ends after ?seconds=, or when the client leaves or closes its
// sending half. If it returns nil, the request has been answered.
func openWindow(w http.ResponseWriter, r *http.Request, usual time.Duration) (context.Context, context.CancelFunc) {
	length := usual
	if text := r.FormValue("seconds"); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if valid := seconds > 0 && seconds <= maxWindow.Seconds(); err != nil || !valid {
			refuse(w, http.StatusBadRequest, "seconds must be a number above 0 and up to 3600")
			return nil, nil
		}
		length = time.Duration(seconds * float64(time.Second))
	}
	if server, _ := r.Context().Value(http.ServerContextKey).(*http.Server); server != nil && server.WriteTimeout > 0 {
		err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + server.WriteTimeout))
		if err != nil && length >= server.WriteTimeout {
			refuse(w, http.StatusBadRequest, "the window is longer than the server's WriteTimeout, which a middleware keeps the agent from extending")
			return nil, nil
		}
	}
	return context.WithTimeout(r.Context(), length)
}

func serveCPU(w http.ResponseWriter, r *http.Request) {
	window, cancel := openWindow(w, r, 30*time.Second)
	if window == nil {
		return
	}
	defer cancel()
	// Through a buffer, so that a client that does not read cannot hold the profiler.
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	<-window.Done()
	pprof.StopCPUProfile()
	sendAsFile(w, "profile")
	_, _ = profile.WriteTo(w)
}

func serveProfile(w http.ResponseWriter, r *http.Request, p *pprof.Profile) {
	number := func(name string) int {
		n, _ := strconv.Atoi(r.FormValue(name))
		return n
	}
	if r.FormValue("seconds") != "" {
		serveChange(w, r, p)
		return
	}
	if number("gc") > 0 && (p.Name() == "heap" || p.Name() == "allocs") {
		runtime.GC()
	}
	if number("debug") != 0 {
		sendAsText(w)
	} else {
		sendAsFile(w, p.Name())
	}
	_ = p.WriteTo(w, number("debug"))
}

// cumulative lists the profiles from which no stack ever disappears.
var cumulative = []string{"allocs", "block", "heap", "mutex", "threadcreate"}

// serveChange answers with what a profile gained during a window.
func serveChange(w http.ResponseWriter, r *http.Request, p *pprof.Profile) {
	if debug := r.FormValue("debug"); debug != "" && debug != "0" {
		refuse(w, http.StatusBadRequest, "seconds does not go with debug")
		return
	}
	if !slices.Contains(cumulative, p.Name()) {
		refuse(w, http.StatusBadRequest, "this profile shows one moment and takes no seconds; fetch it twice and compare with -diff_base")
		return
	}
	window, cancel := openWindow(w, r, 0)
	if window == nil {
		return
	}
	defer cancel()
	var before, after bytes.Buffer
	_ = p.WriteTo(&before, 0) // a buffer takes everything
	began := time.Now()
	if s := samplerOf(p); s != nil {
		s.during(window)
	}
	<-window.Done()
	took := time.Since(began)
	_ = p.WriteTo(&after, 0)
	change, err := subtract(&after, &before, took)
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	sendAsFile(w, p.Name()+"-delta")
	_, _ = w.Write(change)
}
