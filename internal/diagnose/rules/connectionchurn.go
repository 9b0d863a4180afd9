package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var connectionChurn = diagnose.Rule{
	Name:     "connection-churn",
	Finds:    "connections and TLS handshakes made per request instead of reused",
	PointsAt: "the dial, or the HTTP request that needs one",
	Doc: `The rule adds the CPU spent dialling, accepting, shaking hands and closing, and fires when that is an eighth of the CPU.
net/http dials in a goroutine of its own, so the line is the request that is seen waiting for a new connection. A server whose clients
do not keep theirs gets a finding without a line. No source records addresses, so a crawler that visits each host once looks the same.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU,
	Check: checkConnections,
}

// Services that reuse connections show next to none of this. A plain connection for each HTTP request makes it a quarter.
const connectAdviceShare, connectShare = 0.06, 0.125

var (
	dialling = []string{
		"net.(*Dialer).Dial", "net.(*sysDialer).", "net.DialTCP", "net.DialUnix", "net/http.(*Transport).dialConn",
		"crypto/tls.dial", "crypto/tls.(*Conn).clientHandshake",
	}
	accepting  = []string{"net.(*netFD).accept", "net.(*TCPListener).accept", "crypto/tls.(*Conn).serverHandshake"}
	hangingUp  = []string{"net.(*netFD).Close", "crypto/tls.(*Conn).Close"}
	handshakes = []string{"crypto/tls.(*Conn).clientHandshake", "crypto/tls.(*Conn).serverHandshake"}
)

func checkConnections(e *diagnose.Evidence) []diagnose.Finding {
	under := func(lists ...[]string) func(stacks.Stack) bool {
		return func(s stacks.Stack) bool {
			for _, prefixes := range lists {
				if s.Under(prefixes...) {
					return true
				}
			}
			return false
		}
	}
	cores := func(match func(stacks.Stack) bool) *diagnose.Tally {
		return e.CPUWhere(func(s diagnose.CPUSample) bool { return match(s.Stack) })
	}
	connecting := under(dialling, accepting, hangingUp)
	own, dials := cores(connecting).Total, cores(under(dialling))
	total := own
	e.ShareCollecting(func(s stacks.Stack, cores float64) {
		if connecting(s) {
			total += cores
		}
	})
	if total < max(adviceCores, connectAdviceShare*e.CPU.Base()) {
		return nil
	}
	f := diagnose.Finding{Title: "A new connection is made for each request", Fix: "keep connections open and reuse them, in a pool if several goroutines need one"}
	f.Say("Opening and closing connections takes %s.", units.Cores(own))
	if tls := cores(under(handshakes)).Total; tls >= own/10 {
		f.Title = "A new connection and TLS handshake is made for each request"
		f.Say("TLS handshakes are %s of that.", units.Percent(tls/own))
	}
	if rate := connectRate(e); rate >= 1 {
		f.Say("The process makes or takes %s connections a second.", units.About(rate))
	}
	switch lines := dials.Lines(); {
	case dials.Total < own/10:
		f.Title = "Clients open a new connection for each request"
		f.Fix = "have the clients keep their connections, and check that nothing here ends them: SetKeepAlivesEnabled(false), a Connection: close header, a short IdleTimeout"
	case cores(under([]string{"net/http.(*Transport).dialConn", "net/http.(*persistConn).addTLS"})).Total > mostly*dials.Total:
		f.Fix = "share one http.Client and Transport, read each Body to its end before closing it, leave keep-alives on, and raise MaxIdleConnsPerHost (2 by default) to the number of concurrent requests"
		if site := dialler(e); site != nil {
			f.Locate(site)
		}
	case len(lines) > 0:
		f.Locate(lines[0])
	}
	if f.Charge(e, total); total < connectShare*e.CPU.Base() {
		f.Severity = diagnose.Low
	}
	f.Explains = func(symptom *diagnose.Finding) bool {
		return ruleIs(symptom, "idle-procs") || symptom.Cores <= total && ruleIs(symptom, "stack-growth", "goroutine-churn") ||
			ruleIs(symptom, "gc-pressure", "syscall-churn") && (symptom.Diffuse || f.Near(symptom) || connecting(symptom.Stack)) ||
			ruleIs(symptom, "repeated-setup") && f.Near(symptom) && symptom.Cores <= total
	}
	return []diagnose.Finding{f}
}

// dialler finds the request for which net/http dials: the one that waits for a connection or starts a dial, or else the one that costs the most.
func dialler(e *diagnose.Evidence) *diagnose.Site {
	const asks = "net/http.(*Transport).getConn"
	waiting := e.NewTally()
	for _, w := range e.Waits {
		if w.Stack.Under(asks) {
			waiting.Add(w.Stack, w.Blocked)
		}
	}
	spending := func(prefix string) *diagnose.Tally {
		return e.CPUWhere(func(s diagnose.CPUSample) bool { return e.Code.Library(s.Stack).Under(prefix) })
	}
	return heaviest(waiting, spending("net/http.(*Transport).queueForDial"), spending(asks), spending("net/http.(*Transport).roundTrip"))
}

// connectRate returns the connections a second by the trace, which shows each as the closing of a socket; 0 without one.
func connectRate(e *diagnose.Evidence) (rate float64) {
	if !e.Has(diagnose.Scheduling) {
		return 0
	}
	for _, s := range e.Trace.Syscalls {
		if s.Stack.Under("net.(*netFD).") && s.Stack.Under("syscall.Close") {
			rate += e.Trace.PerSecond(s.Calls.Count)
		}
	}
	return rate
}
