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
)

// Compiling etcd for another system takes minutes, and checking types seconds.
func TestEveryPackageSuitsMacOSAndWindows(t *testing.T) {
	if testing.Short() {
		t.Skip("nothing here is concurrent")
	}
	for _, target := range []string{"darwin/arm64", "windows/amd64"} {
		t.Run(target, func(t *testing.T) { checkTypes(t, target) })
	}
}

// listed is a package as go list describes it, after all that it imports.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool

	checked map[string]*types.Package
}

func (p listed) Import(path string) (*types.Package, error) {
	if vendored, ok := p.ImportMap[path]; ok {
		path = vendored
	}
	return p.checked[path], nil
}

func checkTypes(t *testing.T, target string) {
	system, arch, _ := strings.Cut(target, "/")
	list := exec.CommandContext(t.Context(), "go", "list", "-C", "../..", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", "./...")
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"), t.Output()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	positions, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	for packages := json.NewDecoder(bytes.NewReader(output)); packages.More(); {
		p := listed{checked: checked}
		if err := packages.Decode(&p); err != nil {
			t.Fatal(err)
		}
		if checked[p.ImportPath] != nil {
			continue
		}
		files := make([]*ast.File, len(p.GoFiles))
		for i, name := range p.GoFiles {
			if files[i], err = parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution); err != nil {
				t.Fatal(err)
			}
		}
		config := types.Config{Importer: p, IgnoreFuncBodies: p.DepOnly, Sizes: types.SizesFor("gc", arch)}
		if checked[p.ImportPath], err = config.Check(p.ImportPath, positions, files, nil); err != nil {
			t.Fatal(err)
		}
	}
}
