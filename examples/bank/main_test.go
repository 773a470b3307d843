package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/takt/takt/takttest"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-officer-of") {
		main()
		return
	}
	m.Run()
}

func TestTotalIsRightWhileOfficersDie(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	server := takttest.Start(t, 1).Addrs()
	for _, locks := range []string{"ricart-agrawala", "central", "token-ring"} {
		t.Run(locks, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			err := run([]string{"-server", server, "-locks", locks, "-officers", "3", "-audits", "3", "-kill"}, &out)
			if err != nil || strings.Count(out.String(), "total 400000\n") != 3 {
				t.Errorf("%v after:\n%s", err, &out)
			}
		})
	}
}
