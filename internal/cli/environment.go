package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagsFromEnvironment sets each flag that the command line left out: `takt serve --max-ttl`
// from TAKT_MAX_TTL, and `takt lock --ttl` from TAKT_LOCK_TTL. The longer names keep a setting
// for one command from changing what another means.
func flagsFromEnvironment(cmd *cobra.Command) (err error) {
	prefix := strings.TrimSuffix(cmd.CommandPath(), " serve")
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		name := strings.ToUpper(strings.NewReplacer(" ", "_", "-", "_").Replace(prefix + " " + flag.Name))
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil {
			if problem := flag.Value.Set(value); problem != nil {
				err = fmt.Errorf("%s: %w", name, problem)
			}
			flag.Changed = true
		}
	})
	return err
}
