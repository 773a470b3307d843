// Package taktcertmagic lets one server at a time obtain or renew each of
// certmagic's certificates.
package taktcertmagic

import (
	"context"
	"errors"

	"github.com/caddyserver/certmagic"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/named"
)

// Storage is a [certmagic.Storage] with takt's locks in place of its own.
type Storage struct {
	certmagic.Storage
	client *takt.Client
	prefix string
	locks  named.Locks
}

var _ certmagic.TryLocker = (*Storage)(nil)

// NewStorage keeps the certificates and keys in files, which all the servers must
// share. Each lock is called prefix + "/" + certmagic's name for it.
func NewStorage(c *takt.Client, prefix string, files certmagic.Storage) *Storage {
	return &Storage{Storage: files, client: c, prefix: prefix + "/"}
}

// Lock waits for its turn, for as long as ctx allows.
func (s *Storage) Lock(ctx context.Context, name string) error {
	return s.locks.Lock(ctx, s.prefix+name, s.client.Lock)
}

// TryLock reports false if it would have to wait.
func (s *Storage) TryLock(ctx context.Context, name string) (bool, error) {
	err := s.locks.Lock(ctx, s.prefix+name, s.client.TryLock)
	if errors.Is(err, takt.ErrBusy) {
		return false, nil
	}
	return err == nil, err
}

// Unlock fails with a [takt.ErrLost] if the lock was lost meanwhile.
func (s *Storage) Unlock(_ context.Context, name string) error {
	return s.locks.Unlock(s.prefix + name)
}
