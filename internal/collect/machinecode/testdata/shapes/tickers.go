package main

import "time"

//go:noinline
func tickInLoop(n int) {
	for i := 0; i < n; i++ { // want loop main.tickInLoop
		<-time.Tick(time.Millisecond) // want ticker main.tickInLoop 1ms in-loop
	}
}

//go:noinline
func deferred() {
	t := time.NewTicker(time.Hour) // want ticker main.deferred 1h0m0s stopped
	defer t.Stop()
	<-t.C
}

//go:noinline
func stopped() {
	t := time.NewTicker(3 * time.Second) // want ticker main.stopped 3s stopped
	<-t.C
	t.Stop()
}

//go:noinline
func stoppedInClosure() {
	t := time.NewTicker(time.Second) // want ticker main.stoppedInClosure 1s stopped
	go func() {
		defer t.Stop()
		<-t.C
	}()
}

//go:noinline
func stoppedByValue() func() {
	t := time.NewTicker(time.Minute) // want ticker main.stoppedByValue 1m0s stopped
	return t.Stop
}

//go:noinline
func variable(n int) {
	<-time.NewTicker(time.Duration(n) * time.Second).C // want ticker main.variable 0s
}

func inlinedLeak() *time.Ticker {
	return time.NewTicker(time.Microsecond) // want ticker main.inlinedLeak 1µs
}

//go:noinline
func besideAnother() {
	<-inlinedLeak().C
	t := time.NewTicker(time.Second) // want ticker main.besideAnother 1s stopped
	t.Stop()
}

//go:noinline
func timer() {
	t := time.NewTimer(time.Second)
	<-time.NewTicker(time.Second).C // want ticker main.timer 1s
	t.Stop()
}
