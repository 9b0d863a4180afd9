package web

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"regexp"
)

// WriteStandalone writes the page as one file that needs no server and no network.
//
// A page from file:// may not load modules from other files, so each module travels as a
// data: URL in an import map. Only import and export statements are followed, not import().
func (p Page) WriteStandalone(w io.Writer) error {
	modules := map[string]string{}
	if err := addModule(modules, p.Entry); err != nil {
		return err
	}
	importMap, err := json.Marshal(map[string]any{"imports": modules})
	if err != nil {
		return err
	}
	var css []byte
	for _, style := range p.styles() {
		content, err := asset(style)
		if err != nil {
			return fmt.Errorf("cannot embed a style sheet: %w", err)
		}
		css = append(css, content...)
	}
	start := fmt.Appendf(nil, "import %q;", p.Entry)
	document, err := p.document(fmt.Sprintf(`<meta http-equiv="Content-Security-Policy" content="%s; script-src data: %s %s; style-src data:">
<link rel="stylesheet" href="%s">
<script type="importmap">%s</script>
<script type="module">%s</script>
`, basePolicy, hashSource(importMap), hashSource(start), dataURL("text/css", css), importMap, start))
	if err != nil {
		return err
	}
	_, err = w.Write(document)
	return err
}

// importLine matches the last line of an import or export statement as the formatter writes it.
var importLine = regexp.MustCompile(`(?m)^(import |(?:import |export |\}).*from )"(\.\.?/[^"]+)";`)

// addModule adds a module and all that it imports. A data: URL has no folder for relative
// paths to start from, so they become the modules' names in the map.
func addModule(modules map[string]string, name string) error {
	if _, seen := modules[name]; seen {
		return nil
	}
	source, err := asset(name)
	if err != nil {
		return fmt.Errorf("cannot embed a module: %w", err)
	}
	var imports []string
	source = importLine.ReplaceAllFunc(source, func(line []byte) []byte {
		parts := importLine.FindSubmatch(line)
		imported := path.Join(path.Dir(name), string(parts[2]))
		imports = append(imports, imported)
		return fmt.Appendf(nil, "%s%q;", parts[1], imported)
	})
	modules[name] = dataURL("text/javascript", fmt.Appendf(source, "//# sourceURL=%s\n", name))
	for _, imported := range imports {
		if err := addModule(modules, imported); err != nil {
			return err
		}
	}
	return nil
}

func dataURL(mediaType string, content []byte) string {
	return "data:" + mediaType + ";charset=utf-8;base64," + base64.StdEncoding.EncodeToString(content)
}

// hashSource lets one inline script through a content security policy.
func hashSource(script []byte) string {
	sum := sha256.Sum256(script)
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
