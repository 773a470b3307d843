package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/backup"
	"github.com/takt/takt/internal/engine"
	"github.com/takt/takt/internal/journal"
)

// changeMembers applies change, if there is one, and lists the members.
func (s service) changeMembers(change func(*engine.Embedded) error) (*api.MembersReply, error) {
	embedded, ok := s.engine.(*engine.Embedded)
	if !ok {
		return nil, api.Invalid("servers on an external etcd have no membership: start or stop them as you like, and see them with `takt status`").Err()
	}
	switch err := change(embedded); {
	case errors.Is(err, engine.ErrNoMember):
		return nil, api.Fail(api.Reason_REASON_NOT_FOUND, "%v", err).Err()
	case err != nil:
		return nil, api.Fail(api.Reason_REASON_BUSY, "%v", err).Err()
	}
	return &api.MembersReply{Members: embedded.Members()}, nil
}

func (s service) Members(context.Context, *api.MembersRequest) (*api.MembersReply, error) {
	return s.changeMembers(func(*engine.Embedded) error { return nil })
}

func (s service) AddMember(ctx context.Context, r *api.AddMemberRequest) (*api.MembersReply, error) {
	if err := s.config.checkAddress(ctx, r.PeerAddress); err != nil {
		return nil, api.Invalid("%v", err).Err()
	}
	return s.changeMembers(func(e *engine.Embedded) error { return e.AddMember(ctx, r.PeerAddress) })
}

func (s service) RemoveMember(ctx context.Context, r *api.RemoveMemberRequest) (*api.MembersReply, error) {
	return s.changeMembers(func(e *engine.Embedded) error { return e.RemoveMember(ctx, r.Member) })
}

// Backup sends the journal up to where it ended when the call began, or if a checkpoint
// overtakes the reading, up to where it ended then.
func (s service) Backup(_ *api.BackupRequest, stream api.Takt_BackupServer) error {
	var sent, end uint64
	for end == 0 || sent < end {
		result := s.engine.Perform(stream.Context(), journal.Op{Kind: journal.Read, Head: journal.Head{Number: sent}})
		if result.Err != nil || len(result.Records) == 0 {
			return errNoCoordinator
		}
		if end == 0 || result.Records[0].Number != sent+1 {
			end = result.Head.Number
		}
		for records := range api.Chunks(result.Records) {
			if err := stream.Send(&api.BackupPart{Records: records}); err != nil {
				return err
			}
		}
		sent = result.Records[len(result.Records)-1].Number
	}
	return nil
}

// ErrBackup is the kind of error that Restore returns for a file that it cannot use.
var ErrBackup = errors.New("bad backup")

// Restore prepares config's DataDir, or its prefix in Etcd, from a file of `takt backup`. Each
// server of a cluster is restored from the same file. It touches nothing unless the file is
// sound and the place is unused.
//
// The restored cluster knows no lease. It grants no lock for the time that Restore returns: the
// longest TTL that the backed-up servers allowed, or config's MaxTTL if that is more.
func Restore(ctx context.Context, file string, config Config) (time.Duration, error) {
	records, err := backup.Load(file)
	var wait time.Duration
	if err == nil {
		records, wait, err = journal.Restore(records, config.MaxTTL)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrBackup, err)
	}
	if _, err := config.complete(ctx); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	if config.Etcd == nil {
		return wait, engine.RestoreFolder(config.DataDir, records)
	}
	external, err := connectExternal(ctx, config)
	if err != nil {
		return 0, err
	}
	defer external.Close()
	return wait, external.Restore(ctx, records)
}
