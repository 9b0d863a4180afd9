// Package shell passes a browser shell's events to their handlers.
package shell

import (
	"encoding/json"
	"runtime"

	"example.com/field/harness"
)

// An Event is something that the user did in a window.
type Event struct {
	Kind   string
	Window int
	X, Y   int
}

// An App holds the handlers and the events that wait for them.
type App struct {
	inbox    chan []byte
	handlers map[string]func(Event)
}

// New returns an App with no handlers.
func New() *App {
	return &App{inbox: make(chan []byte, 64), handlers: map[string]func(Event){}}
}

// On sets the handler for a kind of event. Call it before Dispatch.
func (a *App) On(kind string, handle func(Event)) { a.handlers[kind] = handle }

// Post queues an encoded event.
func (a *App) Post(message []byte) { a.inbox <- message }

// Dispatch handles events for ever.
func (a *App) Dispatch() {
	for message := range a.inbox {
		var event Event
		harness.Check(json.Unmarshal(message, &event))
		if handle, ok := a.handlers[event.Kind]; ok {
			handle(event)
		}
	}
}

// KeepAlive keeps main from returning while the windows are open.
func (a *App) KeepAlive() {
	if harness.Fixed {
		select {}
	}
	for { // CAUSE
		runtime.Gosched() // CAUSE
	}
}
