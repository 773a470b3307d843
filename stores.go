package takt

import (
	"context"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/protocol/txn"
)

// Scheduler names a way to keep a store's transactions serializable. All give the same
// results; they differ in who waits and who is run again.
type Scheduler = txn.Scheduler

// The schedulers.
const (
	// Strict2PL locks what a transaction uses until it ends. It is the default.
	Strict2PL = txn.Strict2PL
	// Basic2PL also honours [Tx.Release].
	Basic2PL = txn.Basic2PL
	// Timestamp orders transactions by when they began, and reruns one that comes too late.
	Timestamp = txn.Timestamp
	// Optimistic lets a transaction run freely, and reruns it if what it read has changed.
	Optimistic = txn.Optimistic
)

// Recovery names a way to undo a transaction's writes.
type Recovery = txn.Recovery

// The ways to undo.
const (
	// Workspace keeps writes private until the commit.
	Workspace = txn.Workspace
	// UndoLog writes in place, after logging the old and new values. It cannot go with Optimistic.
	UndoLog = txn.Log
)

// StoreConfig says how a store runs its transactions. The zero value is the default.
type StoreConfig struct {
	Scheduler Scheduler `json:"scheduler"`
	Recovery  Recovery  `json:"recovery"` // if empty, UndoLog for Basic2PL and Workspace for the others
	// Thomas makes Timestamp skip an obsolete write instead of rerunning its transaction.
	Thomas bool `json:"thomas"`
}

// StoreInfo describes a store.
type StoreInfo struct {
	Name string `json:"name"`
	StoreConfig
	Keys  uint64 `json:"keys"`
	Bytes uint64 `json:"bytes"` // as counted against the service's capacity
	// Commits and Aborts count attempts since the coordinator took over.
	Commits uint64 `json:"commits"`
	Aborts  uint64 `json:"aborts"`
}

// CreateStore adds an empty store. It does nothing if there is one of that name and
// configuration, and fails with [ErrInvalid] if there is one of another.
func (c *Client) CreateStore(ctx context.Context, name string, config StoreConfig) error {
	if err := txn.CheckStoreName(name); err != nil {
		return grant.Errorf(ErrInvalid, "%v", err)
	}
	request := &api.CreateStoreRequest{Name: name, Scheduler: string(config.Scheduler), Recovery: string(config.Recovery), Thomas: config.Thomas}
	_, err := session.Call(ctx, c.session, true, func(ctx context.Context, server api.TaktClient) (*api.StoreInfo, error) {
		return server.CreateStore(ctx, request)
	})
	return err
}

// DeleteStore removes a store and its data, and aborts the transactions that use it.
func (c *Client) DeleteStore(ctx context.Context, name string) error {
	_, err := session.Call(ctx, c.session, false, func(ctx context.Context, server api.TaktClient) (*api.DeleteStoreReply, error) {
		return server.DeleteStore(ctx, &api.DeleteStoreRequest{Name: name})
	})
	return err
}

// Stores lists the stores in order of name.
func (c *Client) Stores(ctx context.Context) ([]StoreInfo, error) {
	reply, err := session.Call(ctx, c.session, true, func(ctx context.Context, server api.TaktClient) (*api.StoresReply, error) {
		return server.Stores(ctx, &api.StoresRequest{})
	})
	var stores []StoreInfo
	for _, s := range reply.GetStores() {
		stores = append(stores, StoreInfo{s.Name, StoreConfig{Scheduler(s.Scheduler), Recovery(s.Recovery), s.Thomas}, s.Keys, s.Bytes, s.Commits, s.Aborts})
	}
	return stores, err
}
