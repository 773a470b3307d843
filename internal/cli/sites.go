package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/server"
)

// siteFlags name the places in which a server finishes abandoned transactions.
type siteFlags struct {
	postgres   *[]string
	clusters   []string
	clusterTLS map[string]string
}

func (f *siteFlags) add(cmd *cobra.Command, config *server.Config) {
	flags := cmd.Flags()
	f.postgres = postgresFlag(cmd, "a database that may join transactions")
	flags.StringArrayVar(&f.clusters, "other-cluster", nil, "a takt cluster that may join transactions, as `NAME=HOST:PORT,...`; repeat it for more")
	flags.StringToStringVar(&f.clusterTLS, "other-cluster-tls", nil, "the folder of an admin of that cluster, as `NAME=DIR`")
	config.RecoverAfter = server.DefaultRecoverAfter
	durationFlag(flags, &config.RecoverAfter, "recover-after", "", "how long a prepared transaction is left to its client")
}

func (f *siteFlags) open() (sites map[string]server.Site, closeAll func(), err error) {
	sites = map[string]server.Site{}
	for _, argument := range f.clusters {
		name, servers, ok := strings.Cut(argument, "=")
		if !ok || !isSiteName(name) || sites[name] != nil {
			return nil, nil, usagef("--other-cluster takes NAME=HOST:PORT,..., each with a name of its own, and not %q", argument)
		}
		if sites[name], err = server.OtherCluster(servers, f.clusterTLS[name]); err != nil {
			return nil, nil, usagef("--other-cluster %s: %w", name, err)
		}
	}
	for name := range f.clusterTLS {
		if sites[name] == nil {
			return nil, nil, usagef("--other-cluster-tls has the name %q, and --other-cluster does not", name)
		}
	}
	all, err := openDatabases(*f.postgres)
	for name, db := range all {
		if sites[name] != nil {
			all.close()
			return nil, nil, usagef("both --postgres and --other-cluster have the name %s", name)
		}
		sites[name] = db
	}
	return sites, all.close, err
}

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
