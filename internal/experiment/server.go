package experiment

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gowhy/gowhy/internal/experiment/load"
	"github.com/gowhy/gowhy/internal/experiment/process"
	"github.com/gowhy/gowhy/internal/units"
)

// A Server is a program that does not end, ready to be measured in windows of time.
type Server struct {
	// Method is the one that it was started with, with the port filled in.
	Method Method
	Port   string // that was chosen for PortPlaceholder

	read      func() process.Reading
	generator *load.Generator  // nil without built-in load
	process   *process.Process // nil if gowhy did not start it
	command   process.Command
}

// Attach returns the server for a program that is already running, and whose use read tells.
func (m Method) Attach(read func() process.Reading) (*Server, error) {
	s := &Server{Method: m, read: read}
	var err error
	if m.Load.URL != "" && m.Client == "" {
		s.generator, err = load.New(m.Load)
	}
	return s, err
}

// Start starts c and waits until it is ready. The server must be closed.
func (m Method) Start(ctx context.Context, c process.Command) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	m, c = m.withPort(port), c.Replace(PortPlaceholder, port)
	ready, err := m.readiness()
	if err != nil {
		return nil, err
	}
	if err := ready.checkVacant(ctx); err != nil {
		return nil, err
	}
	s, err := m.Attach(nil)
	if err != nil {
		return nil, err
	}
	if s.process, err = process.Start(c); err != nil {
		return nil, err
	}
	s.Port, s.command, s.read = port, c, s.process.Read
	err = s.whileAlive(ctx, "before it was ready", func(ctx context.Context) error {
		if err := ready.wait(ctx, m.ReadyTimeout); err != nil {
			s.Close()
			return failure(c, s.process, "was not ready in %s: %v", m.ReadyTimeout, err)
		}
		return nil
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close stops the server, if gowhy started it.
func (s *Server) Close() {
	if s.generator != nil {
		s.generator.Close()
	}
	if s.process != nil {
		_, _ = s.process.Stop()
	}
}

// whileAlive runs f, and cuts it short with an error if the server ends by itself.
func (s *Server) whileAlive(ctx context.Context, when string, f func(context.Context) error) error {
	if s.process == nil {
		return f(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-s.process.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	err := f(ctx)
	select {
	case <-s.process.Done():
		return cmp.Or(s.endedEarly(when), err)
	default:
		return err
	}
}

// endedEarly returns an error if the server, which is gone, went by itself.
func (s *Server) endedEarly(when string) error {
	switch exit, err := s.process.Wait(); {
	case err != nil || exit.Stopped:
		return err
	case exit.Failure() != "":
		return failure(s.command, s.process, "%s %s", exit.Failure(), when)
	}
	return failure(s.command, s.process, "ended %s. It must stay in the foreground until it is stopped; for a program that ends by itself, leave out --duration, --url and --load", when)
}

// Settle gives the server time, under the built-in load, to fill its caches and pools.
func (s *Server) Settle(ctx context.Context) error { return s.KeepBusy(ctx, s.Method.Settle) }

// KeepBusy lets the server run for d, under the built-in load, and measures nothing.
func (s *Server) KeepBusy(ctx context.Context, d time.Duration) error {
	return s.whileAlive(ctx, "before it was measured", func(ctx context.Context) error {
		if s.generator != nil && d > 0 {
			s.generator.Run(ctx, d)
		} else {
			Sleep(ctx, d)
		}
		return ctx.Err()
	})
}

// Window measures the server once. Its CPU time is its own tree's, within the window:
// neither its start-up nor the load's cost is in it.
func (s *Server) Window(ctx context.Context) (run Run, err error) {
	err = s.whileAlive(ctx, "while it was measured", func(ctx context.Context) (err error) {
		switch {
		case s.Method.Client != "":
			run, err = s.underClient(ctx)
		case s.generator != nil:
			run, err = s.underLoad(ctx)
		default:
			run = s.byItself(ctx)
		}
		return cmp.Or(ctx.Err(), err)
	})
	return run, err
}

func (s *Server) byItself(ctx context.Context) (run Run) {
	before, began := s.read(), time.Now()
	Sleep(ctx, s.Method.Duration)
	used := s.read().Since(before)
	// A late wake-up must not count as more CPU.
	scale := float64(s.Method.Duration) / float64(time.Since(began))
	for _, d := range []*time.Duration{&used.CPU, &used.User, &used.System} {
		*d = time.Duration(float64(*d) * scale)
	}
	run.addCPU(CPU, used)
	return run
}

const (
	// tailRequests is the fewest for which p99 is not simply the slowest.
	tailRequests = 100
	// The generator is blamed from a quarter of p99, once that is more than a busy machine's wake-up.
	lagShare, lagFloor = 0.25, 2 * time.Millisecond
	// backlog is how much longer than its window a run may take before the server counts as overloaded.
	backlog = 1.25
)

func (s *Server) underLoad(ctx context.Context) (run Run, err error) {
	before := s.read()
	r := s.generator.Run(ctx, s.Method.Duration)
	used := s.read().Since(before)
	served := float64(r.Requests - r.Errors)
	if served == 0 {
		return run, fmt.Errorf("all %d requests failed, the first with: %s", r.Requests, r.FirstError)
	}
	if s.Method.Load.Concurrency > 0 {
		run.Add(Throughput, served/r.Elapsed.Seconds())
	} else if r.Elapsed.Seconds() > backlog*s.Method.Duration.Seconds() {
		run.warn("backlog", "The last answer came %s after the last request was due. If the service cannot keep up with --rate, latency measures its queue and grows with --duration.", units.Duration(r.Elapsed-s.Method.Duration))
	}
	if used.Known {
		run.Add(CPUPerRequest, used.CPU.Seconds()/served)
	}
	run.Add(P50, r.P50.Seconds())
	run.Add(P95, r.P95.Seconds())
	run.Add(P99, r.P99.Seconds())
	run.Add(Errors, float64(r.Errors)/float64(r.Requests))
	run.Add(Mean, r.Mean.Seconds())
	run.addCPU(CPU.asDetail(), used)
	if r.Errors > 0 {
		run.warn("errors", "Requests failed, the first with: %s. They are timed like the rest, and a failure can be quick.", r.FirstError)
	}
	if r.Requests < tailRequests {
		run.warn("few-requests", "A run has only %s, so p99 is its slowest one. Raise --duration or the load.", units.Plural(r.Requests, "request"))
	}
	if r.Lag > lagFloor && float64(r.Lag) > lagShare*float64(r.P99) {
		run.warn("lag", "gowhy itself sent requests up to %s late, which is in the latencies. Give the load CPUs of its own with --load-cpus, or lower --rate.", units.Duration(r.Lag))
	}
	return run, nil
}

// requestsMetric is the --metric that says how many requests the user's own client made.
const requestsMetric = "requests"

func (s *Server) underClient(ctx context.Context) (run Run, err error) {
	c := process.Command{Script: s.Method.Client, CPUs: s.Method.ClientCPUs}
	before := s.read()
	p, err := process.Start(c)
	if err != nil {
		return run, err
	}
	exit, err := s.Method.await(ctx, c, p)
	if err != nil {
		return run, err
	}
	used := s.read().Since(before)
	run.Add(Wall, exit.Wall.Seconds())
	if err := s.Method.addOutput(&run, c, p); err != nil {
		return run, err
	}
	total := CPU
	if requests, ok := run.Get(requestsMetric); ok && requests.Value > 0 && used.Known {
		// A client that runs for a fixed time makes the faster server use more CPU.
		total = CPU.asDetail()
		run.Add(CPUPerRequest, used.CPU.Seconds()/requests.Value)
	} else if used.Known {
		run.warn("no-requests", "cpu is fair only if the --load command makes as many requests of each side. For cpu_per_request, add --metric 'requests=REGEXP' to read their number from its output.")
	}
	run.addCPU(total, used)
	return run, nil
}

func (m Method) measureServer(ctx context.Context, c process.Command) (Run, error) {
	s, err := m.Start(ctx, c)
	if err != nil {
		return Run{}, err
	}
	var run Run
	if err = s.Settle(ctx); err == nil {
		run, err = s.Window(ctx)
	}
	s.Close()
	if early := s.endedEarly("while it was measured"); err != nil || early != nil {
		return Run{}, cmp.Or(err, early)
	}
	exit, _ := s.process.Wait()
	run.addExit(exit)
	if m.Client != "" {
		return run, nil
	}
	if s.generator == nil && len(m.Patterns) == 0 && !m.Paced {
		run.warn("no-work", "How much work was done is unknown, and less CPU can mean less work. Send load with --url, or read a count from the output with --metric.")
	}
	return run, m.addOutput(&run, s.command, s.process)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
