package takt_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/takt/takt"

// linked lists the packages outside the standard library that importing pkg links.
func linked(t *testing.T, pkg string) []string {
	t.Helper()
	list, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", pkg).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(list))
}

func TestTheClientLinksNoEtcdAndNoPgx(t *testing.T) {
	heavy := func(pkg string) bool {
		return strings.HasPrefix(pkg, "go.etcd.io/") || strings.HasPrefix(pkg, "github.com/jackc/")
	}
	if !slices.ContainsFunc(linked(t, module+"/server"), heavy) {
		t.Fatal("this test cannot see etcd even in the server")
	}
	for _, pkg := range []string{module, module + "/adapter/gocron"} {
		packages := linked(t, pkg)
		if i := slices.IndexFunc(packages, heavy); i >= 0 {
			t.Errorf("%s links %s", pkg, packages[i])
		}
	}
}

func TestClockImportsOnlyTheStandardLibrary(t *testing.T) {
	if got := linked(t, module+"/clock"); !slices.Equal(got, []string{module + "/clock"}) {
		t.Errorf("it links %v", got)
	}
}
