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
			if l == nil {
				continue
			}
			if first, text := Declaration(stacks.Frame{Function: l.Function, File: l.File, Line: l.Line}, checkouts...); text != nil {
				l.Source = strings.TrimSpace(text[l.Line-first])
			}
		}
	}
}

// Declaration returns the lines of the declaration that holds a frame, and the number of the first.
// It reads only Go files, from one of the checkouts, the current one, or else at the path that the binary was built from.
func Declaration(f stacks.Frame, checkouts ...Checkout) (first int, text []string) {
	if !strings.HasSuffix(f.File, ".go") {
		return 0, nil
	}
	l := At(f)
	for _, c := range checkouts {
		for _, name := range c.candidates(l) {
			if first, text := readDeclaration(c.Files, name, l); text != nil {
				return first, text
			}
		}
	}
	// -trimpath puts the module's path in place of its folder, which is often the one that gowhy runs in.
	if here, err := OpenCheckout("."); err == nil && here.Module != "" && strings.HasPrefix(l.File, here.Module+"/") {
		return readDeclaration(here.Files, l.File[len(here.Module)+1:], l)
	}
	// A path that starts with two slashes would reach for another machine on Windows.
	if file := filepath.FromSlash(l.File); filepath.IsAbs(file) && strings.TrimLeft(l.File[:2], `/\`) != "" {
		return readDeclaration(os.DirFS(filepath.Dir(file)), filepath.Base(file), l)
	}
	return 0, nil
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

// readDeclaration returns text only if the location's line lies inside the location's function.
// A file that has changed since the build would otherwise show an innocent line as the fault.
func readDeclaration(files fs.FS, name string, l Location) (first int, lines []string) {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxSourceBytes {
		return 0, nil
	}
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return 0, nil
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
	if err != nil {
		return 0, nil
	}
	// A closure's name holds that of the function around it: (*T).run.func1.
	names := identifier.FindAllString(stacks.Frame{Function: l.Function}.Local(), -1)
	for _, decl := range file.Decls {
		first, last := positions.PositionFor(decl.Pos(), false).Line, positions.PositionFor(decl.End(), false).Line
		if l.Line < first || l.Line > last {
			continue
		}
		matches := slices.Contains(names, "init") || slices.Contains(names, "glob") // a closure in a variable's value
		if f, ok := decl.(*ast.FuncDecl); ok {
			matches = slices.Contains(names, f.Name.Name)
		}
		if matches {
			return first, strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")[first-1 : last]
		}
	}
	return 0, nil
}
