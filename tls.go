package takt

import (
	"crypto/tls"
	"log/slog"

	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
)

// TLS connects with the identity in a folder that `takt init` or `takt cert` made, or
// that has your own ca.crt, tls.crt and tls.key. Renewed files are used from the next
// connection on.
func TLS(dir string) Option {
	return func(c *session.Config) {
		folder, err := auth.Open(dir, slog.Default())
		if err != nil {
			c.Err = grant.Errorf(ErrInvalid, "%v", err)
			return
		}
		c.TLS = folder.ClientConfig
	}
}

// TLSConfig is [TLS] for certificates that are not in such a folder.
func TLSConfig(config *tls.Config) Option {
	return func(c *session.Config) { c.TLS = func(string) *tls.Config { return config } }
}
