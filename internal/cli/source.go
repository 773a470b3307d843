package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/session"
)

// A lockSource hands out the Locks of `takt lock` and `takt lead`.
type lockSource interface {
	LockAll(ctx context.Context, names []string, options ...takt.LockOption) (*takt.Lock, error)
	TryLockAll(ctx context.Context, names []string, options ...takt.LockOption) (*takt.Lock, error)
	Campaign(ctx context.Context, name string, options ...takt.LockOption) (*takt.Lock, error)
	// Close returns once the others know what has been unlocked.
	Close() error
}

// openLockSource connects to whatever cmd's flags name, and tells it of the locks to come.
func openLockSource(cmd *cobra.Command, ttl time.Duration, locks []string) (lockSource, error) {
	var options []takt.Option
	if stake := (&api.Stake{Names: api.Distinct(locks)}); stake.Check() == nil {
		options = append(options, func(c *session.Config) { c.Foreseen = stake })
	}
	if cmd.Flags().Changed("ttl") {
		options = append(options, takt.TTL(ttl))
	}
	if hasPeers(cmd) {
		return openPeerSource(cmd, ttl)
	}
	c, err := connect(cmd, options...)
	if err != nil {
		return nil, err
	}
	return c, nil
}
