package web

import (
	"fmt"
	"regexp"
)

var moduleSyntax = regexp.MustCompile(`(?m)^(import [^;]*;\n|export )`)

// ClassicScript joins modules into one plain script, for an SVG file, which cannot load modules.
// They must be listed after what they import, and share no top-level name.
func ClassicScript(modules ...string) ([]byte, error) {
	script := []byte("\"use strict\";\n")
	for _, name := range modules {
		source, err := asset(name)
		if err != nil {
			return nil, fmt.Errorf("cannot embed a module: %w", err)
		}
		script = append(script, moduleSyntax.ReplaceAll(source, nil)...)
	}
	return script, nil
}
