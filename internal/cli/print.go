package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/gowhy/gowhy/internal/present/text"
	"github.com/gowhy/gowhy/internal/safetext"
)

func warning(text string) string { return "gowhy: warning: " + safetext.String(text) }

func warn(text string) { fmt.Fprintln(os.Stderr, warning(text)) }

func terminalStyle() text.Style {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return text.Style{}
	}
	return text.Style{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColor(os.Stdout), Width: width}
}

func printJSON(v any) error { return writeJSON(os.Stdout, v) }

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
