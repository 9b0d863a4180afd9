package overhead

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
	"github.com/gowhy/gowhy/internal/collect/pprofhttp"
	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/overhead/workload"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// LeadIn is how long an observer is on before its window, so that switching it on is not counted.
const LeadIn = 200 * time.Millisecond

// A Handler is an observer that is on while a request to a pprof server is open.
type Handler struct {
	Name string
	// path is relative to the pprof base, and params lacks the seconds.
	path   string
	params url.Values
}

// fgprof's documentation puts its handler beside pprof's.
var standardHandlers = []Handler{{Name: workload.CPU, path: "profile"}, {Name: workload.Trace, path: "trace"}, {Name: workload.Fgprof, path: "../fgprof"}}

var handlerName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// ParseHandler reads NAME=PATH, where the path may have a query.
func ParseHandler(text string) (Handler, error) {
	name, path, _ := strings.Cut(text, "=")
	u, err := url.Parse(path)
	if err != nil || !handlerName.MatchString(name) || u.Path == "" || u.Host != "" || strings.HasPrefix(u.Path, "/") {
		return Handler{}, errors.New("write a name in lower case and a path from the pprof base, such as wall=../fgprof or block=block?rate=1")
	}
	if slices.Contains([]string{None, Sampler, experiment.ControlFor(experiment.Arm{}).Name}, name) {
		return Handler{}, fmt.Errorf("the name %s is taken", name)
	}
	return Handler{name, u.Path, u.Query()}, nil
}

// A Service is the subject made of a server with pprof. One process serves every
// run, which is a window of its time. It must be opened, and then closed.
type Service struct {
	// Pprof is the server's pprof URL.
	Pprof   string
	Options collect.Options
	// Command starts it; nil if it is running already.
	Command  *process.Command
	Method   experiment.Method
	Handlers []Handler // beyond the standard ones, or in their place
	Only     []string  // as in Study, so that no other observer is ever switched on

	server     *experiment.Server
	connection *collect.Connection
	observers  []Observer
}

// Open starts the server if need be, and learns which observers it has.
func (s *Service) Open(ctx context.Context) (err error) {
	if s.Method.Settle = LeadIn; s.Command != nil {
		if s.Method.Load.URL == "" {
			s.Method.Ready = cmp.Or(s.Method.Ready, s.Pprof)
		}
		if s.server, err = s.Method.Start(ctx, *s.Command); err != nil {
			return err
		}
		s.Pprof = strings.ReplaceAll(s.Pprof, experiment.PortPlaceholder, s.server.Port)
	}
	if s.connection, err = collect.Connect(ctx, s.Pprof, s.Options); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if s.server == nil {
		if s.connection.NoClock != "" && s.Method.Load.URL == "" {
			return fmt.Errorf("there is nothing to measure: its CPU time is unknown, since %s. With --url, latency is measured", s.connection.NoClock)
		}
		if s.server, err = s.Method.Attach(func() process.Reading { return s.read(ctx) }); err != nil {
			return err
		}
	}
	s.findObservers(ctx)
	return ctx.Err()
}

func (s *Service) read(ctx context.Context) process.Reading {
	if s.connection.PID != 0 {
		return process.ReadPID(s.connection.PID)
	}
	r, err := s.connection.Read(ctx)
	return process.Reading{Known: err == nil, TotalOnly: true, CPU: time.Duration(r.CPUSeconds * float64(time.Second))}
}

func (s *Service) findObservers(ctx context.Context) {
	s.observers = standardObservers(func(name string) string {
		switch {
		case (name == workload.Block || name == workload.Mutex) && !s.connection.Client.IsAgent():
			return "net/http/pprof cannot switch it on from outside"
		case name != Sampler:
			return ""
		case s.connection.PID == 0:
			return "the process was not found on this machine"
		}
		return cannotSample(s.connection.PID)
	})
	for i, o := range s.observers {
		if (o.Name == workload.Block || o.Name == workload.Mutex) && o.NotMeasured == "" {
			s.observers[i].Summary = "the " + o.Name + " profiler, as the agent switches it on"
		}
	}
	for _, h := range s.Handlers {
		own := Observer{Name: h.Name, Summary: "a request for " + h.path}
		s.observers = append(slices.DeleteFunc(s.observers, func(o Observer) bool { return o.Name == h.Name }), own)
	}
	if s.Handlers = slices.Concat(s.Handlers, standardHandlers); s.connection.Client.IsAgent() {
		s.Handlers = append(s.Handlers, Handler{Name: workload.Block, path: "block"}, Handler{Name: workload.Mutex, path: "mutex"})
	}
	for i, o := range s.observers {
		if _, ok := s.handler(o.Name); ok && ctx.Err() == nil && (len(s.Only) == 0 || slices.Contains(s.Only, o.Name)) {
			if err := s.hold(ctx, o.Name, time.Second, io.Discard); err != nil {
				s.observers[i].NotMeasured = err.Error()
			}
		}
	}
}

// Close stops the server, if gowhy started it.
func (s *Service) Close() {
	if s.connection != nil {
		s.connection.Close()
	}
	if s.server != nil {
		s.server.Close()
	}
}

func (s *Service) String() string {
	if s.Command != nil {
		return experiment.Describe(*s.Command)
	}
	return s.connection.Client.Endpoint.Target()
}

// Observers implements Subject.
func (s *Service) Observers() []Observer { return s.observers }

func (s *Service) handler(observer string) (Handler, bool) {
	if i := slices.IndexFunc(s.Handlers, func(h Handler) bool { return h.Name == observer }); i >= 0 {
		return s.Handlers[i], true
	}
	return Handler{}, false
}

// hold keeps an observer on for at least d. Some handlers go on after their client has left, so it waits for the end.
func (s *Service) hold(ctx context.Context, observer string, d time.Duration, w io.Writer) error {
	h, _ := s.handler(observer)
	seconds := math.Ceil(d.Seconds())
	params := url.Values{"seconds": {strconv.Itoa(int(seconds))}}
	for name, values := range h.params {
		params[name] = values
	}
	window, began := time.Duration(seconds)*time.Second, time.Now()
	err := s.connection.Client.Get(ctx, pprofhttp.Request{Handler: h.path, Params: params, Window: window, Limit: capture.MaxFileBytes}, w)
	switch {
	case pprofhttp.CauseOf(err) == pprofhttp.NotFound:
		return errors.New("the server has no handler for it")
	case err == nil && time.Since(began) < window*9/10:
		return errors.New("the server answers before the window is over, so its handler is no observer")
	}
	return err
}

// during runs f, which takes about d, with an observer on.
func (s *Service) during(ctx context.Context, observer string, d time.Duration, f func() error) error {
	switch observer {
	case None:
		return f()
	case Sampler:
		stop, err := sample(s.connection.PID)
		if err != nil {
			return err
		}
		defer stop()
		return f()
	}
	held := make(chan error, 1)
	go func() { held <- s.hold(ctx, observer, d+LeadIn, io.Discard) }()
	err := f()
	return cmp.Or(err, <-held)
}

// Measure implements Subject.
func (s *Service) Measure(ctx context.Context, observer string) (run experiment.Run, err error) {
	err = s.during(ctx, observer, LeadIn+s.Method.Duration, func() (err error) {
		if err = s.server.Settle(ctx); err == nil {
			run, err = s.server.Window(ctx)
		}
		return err
	})
	return run, err
}

// serviceProfileTime is longer than a benchmark's, since a service is seldom as busy.
const serviceProfileTime = 5 * time.Second

// Profile implements Subject.
func (s *Service) Profile(ctx context.Context, observer, _ string) ([]byte, error) {
	var profile bytes.Buffer
	err := s.during(ctx, observer, serviceProfileTime-LeadIn, func() error {
		held := make(chan error, 1)
		go func() { held <- s.hold(ctx, workload.CPU, serviceProfileTime, &profile) }()
		err := s.server.KeepBusy(ctx, serviceProfileTime)
		return cmp.Or(err, <-held)
	})
	return profile.Bytes(), err
}
