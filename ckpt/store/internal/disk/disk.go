// Package disk is the seam through which the store touches files. It is small
// enough for a test to fail, or to crash at, every operation.
package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"time"
)

// A Mode says what a file is opened for.
type Mode uint8

// The modes.
const (
	Read  Mode = iota
	Write      // and read; the file is made if it is missing, and never truncated
	Reuse      // and read; the file must exist, under no other name
	New        // for writing; Open or Sync fails with fs.ErrExist if there is such a file
)

// Traits say how some storage differs from a file system.
type Traits struct {
	// Objects says that a file is written once, from its start to its end, by one writer, and
	// that it appears whole when it is synced, or not at all. It cannot be renamed. A directory
	// is only the start of its files' names. Each operation takes a round trip, and may
	// fail with fault.ErrUnavailable.
	Objects bool
	// Failing says that the storage is known not to answer at present.
	Failing bool
}

// An FS is a file system, or object storage. Nothing is sure to outlast a crash until it is
// synced: a file's bytes by File.Sync, and a directory's names by SyncDir.
type FS interface {
	// Open opens a regular file, and follows no link in its last element.
	Open(path string, mode Mode) (File, error)
	Mkdir(path string) error
	Rename(from, to string) error
	// Remove removes a file or an empty directory.
	Remove(path string) error
	// RemoveAll removes a directory, if it is there, and all below it.
	RemoveAll(dir string) error
	// List returns a directory's entries in order.
	List(dir string) ([]Entry, error)
	SyncDir(dir string) error
	// Lock locks a file, made if need be, until Close or the end of the process.
	// It fails with fault.ErrLocked if another holds it.
	Lock(path string) (io.Closer, error)
	// Unlocked reports whether it is certain that nobody holds the lock. It does not take it.
	Unlocked(path string) bool
	// Changed returns when a file was last written.
	Changed(path string) (time.Time, error)
	// Sweep clears what dead writers have left that no listing shows, below the names in a
	// directory that have a prefix.
	Sweep(dir, prefix string) error

	Traits() Traits
	// Watch has the end of ctx fail every operation that can be interrupted, until stop is called.
	Watch(ctx context.Context) (stop func())
	// Close ends the connections to the storage. A later operation makes new ones.
	Close()
}

// A File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// An Entry is a name in a directory.
type Entry struct {
	Name string
	Dir  bool // a link to a directory is not one
}

// MkdirAll makes a directory and its parents, so that they outlast a crash.
func MkdirAll(fsys FS, dir string) error {
	parent := filepath.Dir(dir)
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	err = fsys.SyncDir(parent)
	if err != nil {
		_ = fsys.Remove(dir) // or else the next call would find it, and take it for safe
	}
	return err
}

// Remove removes a file, if it is there.
func Remove(fsys FS, path string) error {
	if err := fsys.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveTree is RemoveAll for a file system. Of a link it removes only the link.
func RemoveTree(fsys FS, dir string) error {
	if err := Remove(fsys, dir); !errors.Is(err, fs.ErrExist) { // which says "not empty"
		return err
	}
	entries, err := fsys.List(dir)
	for _, e := range entries {
		remove := Remove
		if e.Dir {
			remove = RemoveTree
		}
		err = errors.Join(err, remove(fsys, filepath.Join(dir, e.Name)))
	}
	if err != nil {
		return err
	}
	return Remove(fsys, dir)
}

// Expect says how long a file may become, before it is written. Object storage needs to know,
// since an upload can have only so many parts.
func Expect(fsys FS, f File, size int64) {
	if fsys.Traits().Objects {
		_ = f.Truncate(size) // it fails only if more has been written, and then it is too late
	}
}

// Finish syncs a file whose writing ended with err, unless that failed, and closes it.
func Finish(f File, err error) error {
	if err == nil {
		err = f.Sync()
	}
	if closing := f.Close(); err == nil {
		return closing
	}
	return err
}

// Replace puts at path a file that fill writes. After a crash the path has the
// old file or the new one.
func Replace(fsys FS, path string, fill func(File) error) error {
	if fsys.Traits().Objects {
		return put(fsys, path, Write, fill)
	}
	temporary := path + ".tmp"
	if err := Remove(fsys, temporary); err != nil {
		return err
	}
	err := put(fsys, temporary, Write, fill)
	if err == nil {
		err = fsys.Rename(temporary, path)
	}
	if err != nil {
		_ = fsys.Remove(temporary) // err says more, and the next try removes it too
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// Publish is Replace for a path that has no file yet. Object storage makes sure of that, and
// fails with fs.ErrExist. Not every file system can, and there the lock does.
func Publish(fsys FS, path string, fill func(File) error) error {
	if fsys.Traits().Objects {
		return put(fsys, path, New, fill)
	}
	return Replace(fsys, path, fill)
}

func put(fsys FS, path string, mode Mode, fill func(File) error) error {
	f, err := fsys.Open(path, mode)
	if err != nil {
		return err
	}
	return Finish(f, fill(f))
}

// Touch makes an empty file that outlasts a crash.
func Touch(fsys FS, path string) error {
	f, err := fsys.Open(path, Write)
	if err == nil {
		err = Finish(f, nil)
	}
	if err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// Exists reports whether a regular file can be opened at path.
func Exists(fsys FS, path string) bool {
	f, err := fsys.Open(path, Read)
	return err == nil && f.Close() == nil
}
