package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/server"
)

func init() { register(newServe) }

type serveFlags struct {
	server.Config
	etcd     etcdFlags
	logLevel slog.Level
	logJSON  bool
	sites    siteFlags
}

func newServe() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:     "serve",
		GroupID: serviceCommands,
		Short:   "Run a server",
		Long: `Run a durable server, with etcd embedded. Three or five with --cluster carry on while
most of them are up. SIGTERM or Ctrl-C hands over to another server first.

Each flag can come from the environment too: --max-ttl from TAKT_MAX_TTL, and so on.`,
		Example: `  takt serve
  takt serve --name a --listen 127.0.0.1:7411 --cluster a=127.0.0.1:7421,b=127.0.0.1:7422,c=127.0.0.1:7423
  takt serve --tls takt-tls/server-a --name a --cluster a=10.0.0.1:7412,b=10.0.0.2:7412,c=10.0.0.3:7412
  takt serve --postgres airline=postgres://takt@db1/airline --postgres hotel=@/run/secrets/hotel-url
  takt serve --etcd http://127.0.0.1:2379`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, &f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Listen, "listen", "", "the `address` for clients (default "+server.DefaultListen+", or that port on this server's host in --cluster)")
	flags.StringVar(&f.Advertise, "advertise", "", "the `address` at which the other servers reach --listen, if it differs")
	flags.StringVar(&f.DataDir, "data", "", "the data `folder` (default ~/.local/state/takt/NAME)")
	flags.StringVar(&f.Name, "name", "", "this server's `name` in --cluster")
	flags.StringVar(&f.Cluster, "cluster", "", "each server's peer address, as `NAME=HOST:PORT,...`")
	flags.BoolVar(&f.Join, "join", false, "on an empty data folder, fail if no peer answers, rather than found a new cluster")
	flags.StringVar(&f.PeerListen, "peer-listen", "", "the `address` for peers, if not this server's entry in --cluster")
	f.MaxTTL = server.DefaultMaxTTL
	durationFlag(flags, &f.MaxTTL, "max-ttl", "", "the longest lease that a client may ask for")
	flags.IntVar(&f.MaxStoreBytes, "max-store-bytes", txn.DefaultCapacity, "the most data in all stores together; etcd needs room for five times as much")
	flags.IntVar(&f.MaxConnections, "max-connections", server.DefaultMaxConnections, "the most connections to this server")
	flags.IntVar(&f.MaxLeases, "max-leases", server.DefaultMaxLeases, "the most leases")
	flags.IntVar(&f.MaxLocks, "max-locks", server.DefaultMaxLocks, "the most locks held or awaited")
	f.etcd.define(flags)
	flags.StringSliceVar(&f.NTP, "ntp", nil, "serve the time of these NTP servers, as `HOST[:PORT],...`, and not this machine's")
	f.sites.add(cmd, &f.Config)
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "`level`: debug (which includes etcd's log), info, warn or error")
	flags.BoolVar(&f.logJSON, "log-json", false, "log as JSON")
	return cmd
}

func serve(cmd *cobra.Command, f *serveFlags) error {
	config, err := f.config(cmd)
	if err != nil {
		return err
	}
	var closeSites func()
	if config.Sites, closeSites, err = f.sites.open(); err != nil {
		return err
	}
	defer closeSites()
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tuneCollector(ctx)
	s, err := server.Start(ctx, config)
	if errors.Is(err, server.ErrConfig) {
		return usagef("%w", err)
	} else if err != nil {
		return err
	}
	log := config.Logger
	log.Info("listening", "address", s.Addr(), "data", cmp.Or(config.DataDir, strings.Join(f.etcd.Endpoints, ",")))
	if s.Ready(ctx) == nil {
		log.Info("ready")
	}
	select {
	case <-ctx.Done():
		stop() // a second signal ends the process at once
		log.Info("stopping")
	case <-s.Done():
	}
	return s.Close()
}

func (f *serveFlags) config(cmd *cobra.Command) (config server.Config, err error) {
	config = f.Config
	config.TLSDir = tlsDir(cmd)
	options := &slog.HandlerOptions{Level: f.logLevel}
	config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if f.logJSON {
		config.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	if config.Etcd, err = f.etcd.config(); err == nil && config.Etcd == nil && config.DataDir == "" {
		config.DataDir, err = defaultDataDir(cmp.Or(f.Name, "default"))
	}
	return config, err
}

// defaultDataDir does not depend on the working folder: a server that came back with
// an empty one would know nothing of the locks that are still held.
func defaultDataDir(name string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", usagef("there is no home folder to keep the data in (%v); give --data", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "takt", name), nil
}
