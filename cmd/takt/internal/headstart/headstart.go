// Package headstart shortens a `takt lock`, half of whose life goes on initialising
// packages. It imports little, so that it comes before most of them.
package headstart

import (
	"os"

	"github.com/takt/takt/internal/supervise"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == "lock" {
		supervise.StartAhead()
	}
}
