package main

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// Checking types finds what a cross-build would, in a twentieth of the time.
func TestOtherPlatformsTypeCheck(t *testing.T) {
	for _, platform := range []string{"darwin/arm64", "windows/amd64", "linux/arm64"} {
		system, arch, _ := strings.Cut(platform, "/")
		list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", "./...")
		list.Dir, list.Env = testenv.Root(t), append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
		out, err := list.Output()
		if err != nil {
			t.Fatal(platform, err)
		}
		fset, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
		for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); { // each after its imports
			var p struct {
				ImportPath, Dir string
				GoFiles         []string
				ImportMap       map[string]string
				DepOnly         bool
			}
			if err := packages.Decode(&p); err != nil {
				t.Fatal(err)
			} else if checked[p.ImportPath] != nil {
				continue
			}
			var files []*ast.File
			for _, name := range p.GoFiles {
				file, err := parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
				if err != nil {
					t.Fatal(err)
				}
				files = append(files, file)
			}
			config := types.Config{IgnoreFuncBodies: p.DepOnly, Sizes: types.SizesFor("gc", arch), Importer: importerFunc(func(path string) (*types.Package, error) {
				if vendored, ok := p.ImportMap[path]; ok {
					path = vendored
				}
				return checked[path], nil
			})}
			if checked[p.ImportPath], err = config.Check(p.ImportPath, fset, files, nil); err != nil {
				t.Errorf("%s: %v", platform, err)
			}
		}
	}
}
