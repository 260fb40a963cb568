package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/internal/location"
)

// This file refuses a directory that cannot be the one that was meant. A job would start
// afresh there, or save where its user will never look.

// checkPath refuses text that would be a relative path only by accident.
func checkPath(path string) error {
	switch {
	case location.IsURL(path):
		return fault.Invalid("%s is a URL, and a cache needs a directory of its node", location.Name(path))
	case strings.HasPrefix(path, "~"), strings.HasPrefix(path, "$"):
		return fault.Invalid("no shell has expanded %s: write the path out, or put ./ before it for a directory of that name", path)
	}
	return nil
}

// absolute returns the absolute form of a path that a user has given.
func absolute(path string) (string, error) {
	if err := checkPath(path); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// checkDurable refuses a part of a job's directories in the place of the durable one.
func checkDurable(at site.Site) error {
	if _, err := at.Job(); errors.Is(err, ErrUnavailable) {
		return err // the questions below would each wait as long, and take it for a no
	}
	switch {
	case at.IsCopy():
		return fault.Invalid("%s is one checkpoint: name the directory that it is in, and choose it by its number", at.Root)
	case at.IsCache():
		return fault.Invalid("%s is part of a cache: name the job's durable directory, which has a file named %s", at.Root, filepath.Base(at.Root))
	}
	return nil
}

// checkWritable finds at the start what the first save or flush would, hours later. A
// failure that may pass, such as a full disk, is left for them.
func checkWritable(at site.Site) error {
	const probe = ".railyard-probe"
	if at.FS.Traits().Objects {
		return nil // taking the lock writes there
	}
	f, err := at.FS.Open(location.Join(at.Root, probe), disk.Write)
	if err == nil {
		err = errors.Join(f.Close(), at.Unmark(probe))
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("no checkpoint could be saved in %s; to go on from those that are there, copy it to where this job may write: %w", at.Root, err)
	}
	return nil
}

// absence explains why no checkpoint was found.
func (s *Store) absence() error {
	saved, err := s.durable.HasSaved()
	if err != nil {
		return err
	}
	if saved {
		return fault.Damaged("the job has saved checkpoints, but nothing is left for %s here or in these nodes' caches; to start afresh, set RAILYARD_CKPT_RESUME=never",
			fault.Ranks(dealt(s.front.Size(), 0, 1)))
	}
	if stray := s.durable.Stray(s.cfg.caches()); stray != "" {
		return fault.Invalid("the directory has no checkpoint of its own, but holds %s: name the job's durable directory, "+
			"which has its checkpoints as ckpt-NUMBER-TOKEN; to start afresh here, set RAILYARD_CKPT_RESUME=never", stray)
	}
	return ErrNoCheckpoint
}
