package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
)

// FolderFormat is the version of a data folder's layout: the files "format" and "lock",
// and etcd's own folder.
const FolderFormat = 1

const formatLine = "takt data folder, format %d\n"

// openFolder makes or checks a data folder, and locks it. etcd would wait for ever for
// a folder that is in use.
func openFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, explainDisk(dir, err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, explainDisk(dir, err)
	case !locked:
		return nil, fmt.Errorf("the data folder %s is in use by another takt server; stop that one, or give another --data", dir)
	}
	if err := cmp.Or(checkFormat(dir), makePrivate(filepath.Join(dir, "etcd"))); err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

// makePrivate closes a folder that a copy has left open to others. etcd would only warn.
func makePrivate(dir string) error {
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm()&0o007 == 0 {
		return nil // etcd makes it, or says why it cannot
	}
	return os.Chmod(dir, 0o700)
}

func checkFormat(dir string) error {
	path := filepath.Join(dir, "format")
	text, err := os.ReadFile(path)
	// An empty file is what a full disk or a crash leaves of the first attempt.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		text = fmt.Appendf(nil, formatLine, FolderFormat)
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return explainDisk(dir, err)
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatLine, &format); err != nil {
		return fmt.Errorf("%s was not written by takt; give --data a folder of its own", path)
	}
	if format > FolderFormat {
		return fmt.Errorf("the data folder %s has format %d, and this takt reads up to format %d: run a newer takt", dir, format, FolderFormat)
	}
	return nil
}

// explainDisk goes by the text of an error, since etcd hands on only that.
func explainDisk(dir string, err error) error {
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.Contains(err.Error(), full.Error()) {
			return fmt.Errorf("the disk of the data folder %s is full (%w); free some space and start again, and nothing that was acknowledged is lost", dir, full)
		}
	}
	return fmt.Errorf("the data folder %s: %w", dir, err)
}

func (e *Embedded) explain(err error) error {
	switch {
	case errors.As(err, &plain{}):
		return err
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("the peer address is in use: %w; stop what listens there, or change --cluster", err)
	case strings.Contains(err.Error(), "has already been bootstrapped"):
		return fmt.Errorf("the cluster knows a server %q, but its data folder %s is empty; give the right --data, or replace the server with `takt member remove` and `takt member add`", e.config.Name, e.config.Dir)
	}
	return explainDisk(e.config.Dir, err)
}
