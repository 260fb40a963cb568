package arrayfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/wholefile"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A draft is the file while it is being written. Rank 0 makes it in a hidden folder beside its
// place, all ranks open it, and rank 0 renames it once all have synced. What a job that was killed
// has left in that folder goes when the next draft is made there.
//
// Under replay a replacement repeats a call that the others may have finished long ago, and it must
// not then put a file with only its own chunks in the place of a whole one. So it makes no new draft.
// If its first incarnation's is still there, it writes the same bytes to that. If not, it writes
// nothing, provided that its first incarnation had finished.
//
// Only open is collective.
type draft struct {
	*call
	draftPaths
	file    file // nil if it is closed, or gone
	repeats bool // an earlier incarnation of this rank has opened it
	gone    error
	written bool
}

type draftPaths struct{ Temporary, Final string }

// recall returns a number that is not 0. A replacement gets instead the one that its first
// incarnation gave at this point, or 0 while it catches up if that gave none.
func (d *draft) recall(number uint64) uint64 {
	return pml.Internal(plumbing.Key{}).Choose(d.comm.PML(), number)
}

// beenHere reports whether an earlier incarnation of this rank has come to this point.
func (d *draft) beenHere() bool {
	mark := rand.Uint64() | 1
	first := d.recall(mark)
	return first != mark && first != 0
}

func (d *draft) open() (err error) {
	if d.comm.Rank() == 0 {
		err = d.create()
	}
	if err := d.agree(err); err != nil {
		return err
	}
	paths, err := mpi.BcastValue(d.ctx, d.comm, d.draftPaths, 0)
	if err != nil {
		return err
	}
	d.draftPaths = paths
	d.repeats = d.beenHere()
	d.file, err = d.disk.open(d.Temporary, os.O_WRONLY)
	if err != nil {
		err = unseen(err)
	}
	if d.repeats && errors.Is(err, fs.ErrNotExist) {
		d.gone, err = err, nil
	}
	return d.agree(err)
}

// create makes the empty file, on rank 0.
func (d *draft) create() (err error) {
	d.Final, err = wholefile.Resolve(d.path)
	if err != nil {
		return invalidf("%w", err)
	}
	dir, base := filepath.Split(d.Final)
	folder := dir + "." + wholefile.Shorten(base) + ".partial"
	pathOf := func(token uint64) string { return filepath.Join(folder, strconv.FormatUint(token, 16)) }

	const failed = 1 // in the place of a token
	token := rand.Uint64() | 1<<63
	d.Temporary = pathOf(token)
	err = makeEmpty(d.Temporary)
	if err != nil {
		token = failed
	}
	switch first := d.recall(token); {
	case first == failed || first == 0:
		return cmp.Or(err, errors.New("the file could not be made before this rank was replaced"))
	case first != token:
		_ = os.Remove(d.Temporary) // at worst it stays until the next draft
		d.Temporary = pathOf(first)
		return nil
	}
	entries, _ := os.ReadDir(folder) // likewise
	for _, e := range entries {
		if other, err := strconv.ParseUint(e.Name(), 16, 64); err == nil && other != token {
			_ = os.Remove(pathOf(other))
		}
	}
	return nil
}

// makeEmpty makes a file, and its folder unless that is there. Their modes follow the umask.
func makeEmpty(path string) error {
	folder := filepath.Dir(path)
	if err := os.Mkdir(folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot write in %q: %w", filepath.Dir(folder), withoutPath(err))
	}
	if info, err := os.Lstat(folder); err == nil && !info.IsDir() {
		return fmt.Errorf("%q is in the way: remove it", folder)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write in %q: %w", folder, withoutPath(err))
	}
	return f.Close()
}

func (d *draft) writeAt(chunk []byte, offset int) error {
	if len(chunk) == 0 || d.gone != nil {
		return nil
	}
	d.written = true
	_, err := d.file.WriteAt(chunk, int64(offset))
	return withoutPath(err)
}

// finish syncs and closes this rank's share.
func (d *draft) finish() (err error) {
	if d.gone != nil {
		if d.beenHere() {
			return nil
		}
		return d.gone
	}
	if d.written {
		err = d.file.Sync()
	}
	err = cmp.Or(err, d.file.Close())
	d.file = nil
	if err == nil {
		d.beenHere() // for a replacement to find
	}
	return withoutPath(err)
}

// publish puts the file in its place, on rank 0. It keeps the mode of one that was there.
func (d *draft) publish() error {
	if d.comm.Rank() != 0 {
		return nil
	}
	before, err := os.Stat(d.Final)
	if d.gone != nil {
		return err
	}
	if err == nil {
		_ = os.Chmod(d.Temporary, before.Mode().Perm()) // some file systems have no modes
	}
	err = wholefile.Rename(d.Temporary, d.Final)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the unfinished file has been removed, perhaps by another job that is writing to this path: %w", err)
	}
	return err
}

// discard removes what is left, whether or not the file has been published.
func (d *draft) discard() {
	if d.file != nil {
		_ = d.file.Close() // the call has failed already
	}
	if d.comm.Rank() == 0 && d.Temporary != "" {
		_ = os.Remove(d.Temporary)
		_ = syscall.Rmdir(filepath.Dir(d.Temporary))
	}
}
