package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/internal/store"
)

// A problem is a refusal: a page for a browser, and one line for a program.
type problem struct {
	status  int
	Title   string `json:"title"`
	Message string `json:"message"`
	Awaits  string `json:"awaits,omitempty"` // the page loads again once this path answers
}

func problemOf(err error) problem {
	if _, ok := errors.AsType[badQuery](err); ok {
		return problem{status: http.StatusBadRequest, Title: "This address has a mistake", Message: err.Error()}
	}
	if errors.Is(err, store.ErrNotFound) {
		return problem{status: http.StatusNotFound, Title: "Not found", Message: err.Error()}
	}
	return problem{status: http.StatusInternalServerError, Title: "This cannot be read", Message: err.Error()}
}

// noSuchRun waits for the run, because topid prints its address before the first upload.
func noSuchRun(r *http.Request) problem {
	tag, name := r.PathValue("tag"), r.PathValue("run")
	return problem{
		status:  http.StatusNotFound,
		Title:   "No such run",
		Message: fmt.Sprintf("There is no run %q under the tag %q.", name, tag),
		Awaits:  runsAPI + runPath(tag, name),
	}
}

func (p problem) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Message = safetext.String(p.Message)
	if !fromBrowser(r) {
		http.Error(w, p.Message, p.status)
		return
	}
	page(p.Title, "charts/problem.js", p).Respond(w, p.status)
}
