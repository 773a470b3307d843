package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/takt/takt"
)

func printSites(w io.Writer, sites []takt.SiteStatus) {
	for _, site := range sites {
		fmt.Fprintf(w, "%s: %d in doubt", printable(site.Name), len(site.InDoubt))
		if site.Problem != "" {
			fmt.Fprintf(w, " when last seen; %s", printable(site.Problem))
		}
		fmt.Fprintln(w)
		for _, b := range site.InDoubt {
			fmt.Fprintf(w, "  %s\t%s\t%v\n", printable(b.Name), cmp.Or(b.Decision, "undecided"), b.Age.Round(time.Second))
		}
	}
}
