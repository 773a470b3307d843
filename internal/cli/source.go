package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
)

// A lockSource hands out the Locks of `takt lock` and `takt lead`.
type lockSource interface {
	LockAll(ctx context.Context, names []string, options ...takt.LockOption) (*takt.Lock, error)
	TryLockAll(ctx context.Context, names []string, options ...takt.LockOption) (*takt.Lock, error)
	Campaign(ctx context.Context, name string, options ...takt.LockOption) (*takt.Lock, error)
	// Close returns once the others know what has been unlocked.
	Close() error
}

// openLockSource connects to whatever cmd's flags name.
func openLockSource(cmd *cobra.Command, ttl time.Duration) (lockSource, error) {
	var options []takt.Option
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
