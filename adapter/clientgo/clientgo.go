// Package taktclientgo keeps the record of a client-go leader election in takt, so
// that a controller can elect its leader with no Kubernetes Lease.
//
// The record is a key, changed by compare-and-swap, and not a takt lock.
// leaderelection goes on leading for its RenewDeadline after it last renewed, and
// cannot be told sooner; a lock would pass on during that time.
package taktclientgo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/takt/takt"
)

// Lock is a [resourcelock.Interface] for one candidate.
type Lock struct {
	client        *takt.Client
	key, identity string
	seen          []byte // the key's value when it was last read or written
}

var _ resourcelock.Interface = (*Lock)(nil)

// NewLock returns the lock of the candidate identity, which must be unique, in the
// election whose record is key in the default store.
func NewLock(c *takt.Client, key, identity string) *Lock {
	return &Lock{client: c, key: key, identity: identity}
}

// stored is the key's value.
type stored struct {
	resourcelock.LeaderElectionRecord
	// Version differs at each write. The record's times are in whole seconds, so two
	// renewals can be alike, and a rival would not see the second.
	Version string `json:"version"`
}

var resource = schema.GroupResource{Group: "takt", Resource: "keys"}

// Get reads the record.
func (l *Lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	var value []byte
	err := l.client.Txn(ctx, func(tx *takt.Tx) (err error) {
		value, err = tx.Get(l.key)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if value == nil {
		return nil, nil, apierrors.NewNotFound(resource, l.key)
	}
	var s stored
	if err := json.Unmarshal(value, &s); err != nil || s.Version == "" {
		return nil, nil, fmt.Errorf("the key %q holds something other than an election's record: choose another key, or delete it", l.key)
	}
	l.seen = value
	return &s.LeaderElectionRecord, value, nil
}

// Create writes the first record.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.swap(ctx, nil, record, apierrors.NewAlreadyExists(resource, l.key))
}

// Update replaces the record, unless it has changed since this Lock last saw it.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.seen == nil {
		return errors.New("the record must be read or created before it is updated")
	}
	return l.swap(ctx, l.seen, record, apierrors.NewConflict(resource, l.key, errors.New("another candidate has changed it")))
}

func (l *Lock) swap(ctx context.Context, old []byte, record resourcelock.LeaderElectionRecord, changed error) error {
	value, err := json.Marshal(stored{record, rand.Text()})
	if err != nil {
		return err
	}
	err = l.client.Txn(ctx, func(tx *takt.Tx) error {
		current, err := tx.GetForUpdate(l.key)
		if err != nil {
			return err
		}
		if !bytes.Equal(current[0], old) {
			return changed
		}
		tx.Put(l.key, value)
		return nil
	})
	if err == nil {
		l.seen = value
	}
	return err
}

// RecordEvent does nothing: there is no Kubernetes object to attach an event to, and
// leaderelection logs the same changes itself.
func (l *Lock) RecordEvent(string) {}

// Identity is the candidate's.
func (l *Lock) Identity() string { return l.identity }

// Describe names the election in logs.
func (l *Lock) Describe() string { return "takt/" + l.key }
