package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/backup"
	"github.com/takt/takt/internal/journal"
)

// seedFile, in a data folder, is a restored journal that etcd does not have yet. Only
// `takt serve` knows what cluster the folder is to be part of, so it does the loading.
const seedFile = "restored"

// RestoreFolder makes a data folder that starts from a restored journal.
func RestoreFolder(dir string, records []*api.Record) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return explainDisk(dir, err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name == "etcd" || name == seedFile {
			return fmt.Errorf("the folder %s already has a server's data; restore into an empty one", dir)
		}
	}
	lock, err := openFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := backup.Save(filepath.Join(dir, seedFile), records); err != nil {
		return explainDisk(dir, err)
	}
	return nil
}

func (e *Embedded) seedPath() string { return filepath.Join(e.config.Dir, seedFile) }

// readSeed also names the cluster after the seed, so that servers which were restored from
// different backups, or from none, cannot take each other for peers.
func (e *Embedded) readSeed() (err error) {
	e.token = "takt"
	if e.seed, err = backup.Load(e.seedPath()); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	e.token, err = backup.Digest(e.seed)
	return err
}

// sow has the leader load the seed, and reports whether the journal is ready for use.
func (e *Embedded) sow(ctx context.Context) bool {
	if e.seed == nil {
		return true
	}
	if e.leading() {
		if err := e.load(ctx, e.seed); err != nil && !errors.Is(err, errNotEmpty) {
			e.warn(err)
		}
	}
	// An epoch here has been committed, so the cluster has all that came before it.
	if e.Perform(ctx, journal.Op{Kind: journal.Peek, Head: journal.Head{Number: 1 << 62}}).Head.Epoch == 0 {
		return false
	}
	e.seed = nil
	_ = os.Remove(e.seedPath()) // if it stays, the next start finds it loaded
	return true
}

// Restore fills an unused prefix with a restored journal.
func (e *External) Restore(ctx context.Context, records []*api.Record) error {
	if servers, err := e.Servers(ctx); err != nil || len(servers) > 0 {
		return errors.Join(err, fmt.Errorf("cannot restore under %s while its servers may be running; stop them first", e.config.Prefix))
	}
	leftovers := clientv3.OpDelete(e.records, clientv3.WithPrefix()) // of an attempt that was cut short
	if err := e.load(ctx, records, leftovers); err != nil {
		return fmt.Errorf("cannot restore under %s: %w", e.config.Prefix, err)
	}
	return nil
}

var errNotEmpty = errors.New("it already has a journal; give another --etcd-prefix")

// load writes a journal where there is none. The head goes last, so it can be repeated. Unless
// first removes something, an old leader and a new one may even load the same journal at once.
func (s *store) load(ctx context.Context, records []*api.Record, first ...clientv3.Op) error {
	const mostOps, mostBytes = 100, 256 << 10 // with one record more, within etcd's default limits
	var (
		ops  = first
		size int
		head journal.Head
	)
	flush := func() error {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		response, err := s.kv.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(s.epoch), "=", 0)).Then(ops...).Commit()
		if ops, size = nil, 0; err == nil && !response.Succeeded {
			return errNotEmpty
		}
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	for _, record := range records {
		data, err := record.MarshalVT()
		if err != nil {
			return err
		}
		ops, size = append(ops, clientv3.OpPut(s.records+digits(record.Number), string(data))), size+len(data)
		if len(ops) == mostOps || size >= mostBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		head = head.After(record)
	}
	ops = append(ops, clientv3.OpPut(s.epoch, digits(head.Epoch)), clientv3.OpPut(s.last, digits(head.Number)))
	return flush()
}
