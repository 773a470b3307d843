package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/grant"
)

// addLinkFlags adds the flags that say where a group's members are.
func addLinkFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSlice("peers", nil, "use no server: the `addresses` of all the members, comma-separated")
	flags.String("listen", "", "the `address` on which this member hears the others")
	flags.String("advertise", "", "the `address` at which the others reach it (default --listen)")
}

func hasPeers(cmd *cobra.Command) bool { return cmd.Flags().Changed("peers") }

// joinGroup completes config from the link flags, and joins.
func joinGroup(cmd *cobra.Command, config group.Config) (*group.Group, error) {
	config.Peers, _ = cmd.Flags().GetStringSlice("peers") // addLinkFlags has defined it
	config.Listen, config.Advertise = cmd.Flag("listen").Value.String(), cmd.Flag("advertise").Value.String()
	config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	switch {
	case !hasPeers(cmd):
	case cmd.Flags().Changed("server"):
		return nil, usagef("give either --server or --peers, not both")
	case config.Listen == "" || len(config.Peers) == 0:
		return nil, usagef("--peers needs the members' addresses, and --listen with this one's")
	}
	config.TLSDir = tlsDir(cmd)
	return group.Join(cmd.Context(), config)
}

// addPeerFlags lets `takt lock` or `takt lead` run with no server.
func addPeerFlags(cmd *cobra.Command) {
	addLinkFlags(cmd)
	flags := cmd.Flags()
	flags.String("group", "takt", "with --peers, the group's `name`")
	if cmd.Name() == "lead" {
		flags.String("algorithm", string(group.Bully), "with --peers, the election's `name`: bully or ring")
	} else {
		flags.String("algorithm", string(group.RicartAgrawala), "with --peers, the lock's `name`: ricart-agrawala, central or token-ring")
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range []string{"listen", "advertise", "group", "algorithm"} {
			if flags.Changed(name) && !hasPeers(cmd) {
				return fmt.Errorf("--%s needs --peers", name)
			}
		}
		for _, name := range []string{"shared", "limit", "every", "max-hold", "value"} {
			if flags.Changed(name) && hasPeers(cmd) {
				return fmt.Errorf("--%s needs a server, and cannot go with --peers", name)
			}
		}
		if hasPeers(cmd) && !flags.Changed("ttl") { // a new peer does not vote for one TTL
			return flags.Set("ttl", group.DefaultTTL.String())
		}
		return nil
	}
}

// peerSource is the lockSource of a fixed list.
type peerSource struct {
	*group.Group
	ttl, wait time.Duration
}

func openPeerSource(cmd *cobra.Command, ttl time.Duration) (lockSource, error) {
	config, s := group.Config{Name: cmd.Flag("group").Value.String(), TTL: ttl}, peerSource{ttl: ttl}
	if algorithm := cmd.Flag("algorithm").Value.String(); cmd.Name() == "lead" {
		config.Election = group.ElectionAlgorithm(algorithm)
	} else {
		config.Locks, s.wait = group.LockAlgorithm(algorithm), time.Duration(*cmd.Flag("timeout").Value.(*duration))
	}
	var err error
	if s.Group, err = joinGroup(cmd, config); err != nil {
		return nil, err
	}
	return s, nil
}

var errSeveralNames = usagef("with --peers a command takes one lock, not several")

// outside drops the locks of the wrappers around this one, for a group has no use for them.
func outside(o *grant.Options) { o.Inside = nil }

func (s peerSource) LockAll(ctx context.Context, names []string, options ...takt.LockOption) (*takt.Lock, error) {
	if len(names) > 1 {
		return nil, errSeveralNames
	}
	return s.final(s.Lock(ctx, names[0], append(options, outside)...))
}

// TryLockAll gives absent peers the time of -w, or else two TTLs, which covers a restart.
func (s peerSource) TryLockAll(ctx context.Context, names []string, options ...takt.LockOption) (*takt.Lock, error) {
	if len(names) > 1 {
		return nil, errSeveralNames
	}
	patience := 2 * s.ttl
	if s.wait > 0 {
		patience = s.wait
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l, err := s.TryLock(ctx, names[0], append(options, outside)...)
	if errors.Is(err, context.DeadlineExceeded) && s.wait == 0 {
		return nil, exitWith(exitUnavailable, fmt.Errorf("not every peer answered within %v%s", patience, s.describeLinks()))
	}
	return s.final(l, err)
}

func (s peerSource) Campaign(ctx context.Context, name string, options ...takt.LockOption) (*takt.Lock, error) {
	return s.final(s.Group.Campaign(ctx, name, options...))
}

// final keeps the caller from asking again once the membership is lost.
func (s peerSource) final(l *takt.Lock, err error) (*takt.Lock, error) {
	if err != nil && errors.Is(s.Err(), takt.ErrLost) {
		return nil, exitWith(exitLost, errors.New(err.Error()))
	}
	return l, err
}

// describeLinks continues a sentence with the peers that are out of reach.
func (s peerSource) describeLinks() string {
	if down := s.Unreachable(); len(down) > 0 {
		return ": no link to " + strings.Join(down, ", ")
	}
	return ""
}
