package diagnose

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
)

// maxSourceBytes is above the largest generated Go files.
const maxSourceBytes = 16 << 20

// Where names a line within a sentence: reader.go:48 (consumer.(*Reader).run).
func Where(f stacks.Frame) string {
	if f.File == "" {
		return f.Short()
	}
	return fmt.Sprintf("%s:%d (%s)", path.Base(f.File), f.Line, f.Short())
}

// A Checkout is source code that a binary may have been built from.
type Checkout struct {
	Module string // the import path of its root; empty if it has no go.mod
	Files  fs.FS
}

// OpenCheckout reads the module path of a folder.
func OpenCheckout(dir string) (Checkout, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Checkout{}, fmt.Errorf("%s is not a folder", dir)
	}
	mod, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return Checkout{modfile.ModulePath(mod), os.DirFS(dir)}, nil
}

// ShowSource gives each finding's location its line of source, where that is at hand:
// in one of the checkouts, or else at the path that the binary was built from.
func (r *Report) ShowSource(checkouts ...Checkout) {
	for i := range r.Findings {
		for _, l := range []*Location{&r.Findings[i].Location, r.Findings[i].Caller} {
			if l != nil && strings.HasSuffix(l.File, ".go") {
				l.Source = findLine(*l, checkouts)
			}
		}
	}
}

func findLine(l Location, checkouts []Checkout) string {
	for _, c := range checkouts {
		for _, name := range c.candidates(l) {
			if line := readLine(c.Files, name, l); line != "" {
				return line
			}
		}
	}
	// A path that starts with two slashes would reach for another machine on Windows.
	if file := filepath.FromSlash(l.File); filepath.IsAbs(file) && strings.TrimLeft(l.File[:2], `/\`) != "" {
		return readLine(os.DirFS(filepath.Dir(file)), filepath.Base(file), l)
	}
	return ""
}

// candidates lists where in the checkout the location's file may be, likeliest first.
func (c Checkout) candidates(l Location) []string {
	pkg, base := stacks.Frame{Function: l.Function}.Package(), path.Base(l.File)
	if dir, ok := strings.CutPrefix(pkg+"/", c.Module+"/"); ok && c.Module != "" {
		return []string{dir + base}
	}
	if name, ok := strings.CutPrefix(l.File, c.Module+"/"); ok && c.Module != "" {
		return []string{name}
	}
	names := []string{path.Join("vendor", pkg, base)}
	if pkg == "main" || c.Module == "" {
		// Package main has no import path in a binary, so the ends of its build path are tried.
		for rest := l.File; rest != ""; _, rest, _ = strings.Cut(rest, "/") {
			names = append(names, rest)
		}
	}
	return names
}

var identifier = regexp.MustCompile(`[\pL_][\pL\pN_]*`)

// readLine returns the location's line only if it lies inside the location's function.
// A file that has changed since the build would otherwise show an innocent line as the fault.
func readLine(files fs.FS, name string, l Location) string {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxSourceBytes {
		return ""
	}
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return ""
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	if err != nil {
		return ""
	}
	// A closure's name holds that of the function around it: (*T).run.func1.
	names := identifier.FindAllString(stacks.Frame{Function: l.Function}.Local(), -1)
	for _, decl := range file.Decls {
		if l.Line < positions.PositionFor(decl.Pos(), false).Line || l.Line > positions.PositionFor(decl.End(), false).Line {
			continue
		}
		matches := slices.Contains(names, "init") || slices.Contains(names, "glob") // a closure in a variable's value
		if f, ok := decl.(*ast.FuncDecl); ok {
			matches = slices.Contains(names, f.Name.Name)
		}
		if matches {
			return strings.TrimSpace(strings.Split(string(text), "\n")[l.Line-1])
		}
	}
	return ""
}
