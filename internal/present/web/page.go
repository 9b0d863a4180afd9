package web

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"strings"

	"github.com/gowhy/gowhy/internal/safetext"
)

// A Page is one document. Its paths are relative to the static folder.
type Page struct {
	Title  string
	Entry  string   // the module that builds the page
	Styles []string // style sheets to load after the theme
	Data   any      // what pageData() returns, by way of JSON
}

const (
	theme = "shared/theme.css"

	// basePolicy allows nothing from anywhere, and no innerHTML or eval. Images are for the icon.
	basePolicy   = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
	servedPolicy = basePolicy + "; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"

	icon = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E" +
		"%3Crect width='16' height='16' rx='4' fill='%230a66c2'/%3E" +
		"%3Cpath d='M2.5 10h3l2-6 2 8 1.5-3h2.5' fill='none' stroke='white' stroke-width='1.5' stroke-linejoin='round'/%3E%3C/svg%3E"
)

// ServeHTTP sends the page, which then loads its files from StaticPath.
func (p Page) ServeHTTP(w http.ResponseWriter, _ *http.Request) { p.Respond(w, http.StatusOK) }

// Respond is ServeHTTP with a status of the caller's choice.
func (p Page) Respond(w http.ResponseWriter, status int) {
	var head strings.Builder
	for _, style := range p.styles() {
		fmt.Fprintf(&head, "<link rel=\"stylesheet\" href=\"%s\">\n", StaticPath+style)
	}
	fmt.Fprintf(&head, "<script type=\"module\" src=\"%s\"></script>\n", StaticPath+p.Entry)
	document, err := p.document(head.String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", servedPolicy)
	h.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(document) // a reader who has left needs no answer
}

func (p Page) styles() []string { return append([]string{theme}, p.Styles...) }

func (p Page) document(head string) ([]byte, error) {
	// Marshal writes <, > and & as \u escapes, in raw messages too, so the data cannot end its element.
	data, err := json.Marshal(p.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the data of the page %q: %w", p.Title, err)
	}
	return fmt.Appendf(nil, `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<link rel="icon" href="%s">
%s</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="page-data">%s</script>
</body>
</html>
`, html.EscapeString(safetext.String(p.Title)), icon, head, data), nil
}
