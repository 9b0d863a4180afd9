// Drives the windows of a kiosk, and handles the events that its browser shell sends.
//
// Symptom: cpu
// Kind: idle spin
// Source: https://github.com/miketheprogrammer/go-thrust/issues/66
// Lead: busy-loop
package main

import (
	"fmt"

	"example.com/field/harness"
	"example.com/field/kiosk/shell"
)

func main() {
	harness.Start()
	app := shell.New()
	app.On("click", func(e shell.Event) {
		harness.Sink.Add(int64(e.X * e.Y))
	})
	app.On("focus", func(e shell.Event) {
		harness.Sink.Add(int64(e.Window))
	})
	go app.Dispatch()
	go harness.Pace(300, func(n int) {
		kind := "click"
		if n%10 == 0 {
			kind = "focus"
		}
		app.Post(fmt.Appendf(nil, `{"kind":%q,"window":%d,"x":%d,"y":%d}`, kind, n%3, n%800, n%600))
	})
	harness.Ready()
	app.KeepAlive()
}
