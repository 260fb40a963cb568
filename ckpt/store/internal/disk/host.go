package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Host is the operating system's FS.
type Host struct{}

// Open implements FS.
func (Host) Open(path string, mode Mode) (File, error) {
	flags := [...]int{Read: os.O_RDONLY, Write: os.O_RDWR | os.O_CREATE, Reuse: os.O_RDWR, New: os.O_RDWR | os.O_CREATE | os.O_EXCL}[mode]
	var a access
	if mode != Read {
		a = accessFor(path)
	}
	// O_NONBLOCK keeps a pipe from holding up the open.
	f, err := os.OpenFile(path, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, a.perm())
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = &fs.PathError{Op: "open", Path: path, Err: errors.New("not a regular file")}
	case mode == Reuse && info.Sys().(*syscall.Stat_t).Nlink != 1:
		err = &fs.PathError{Op: "reuse", Path: path, Err: syscall.EMLINK}
	default:
		a.fit(f, info, mode == Reuse)
		return hostFile{f}, nil
	}
	return nil, errors.Join(err, f.Close())
}

type hostFile struct{ *os.File }

func (f hostFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

// Mkdir implements FS.
func (Host) Mkdir(path string) error { return accessFor(path).mkdir(path) }

// Rename implements FS.
func (Host) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (Host) Remove(path string) error { return os.Remove(path) }

// RemoveAll implements FS.
func (h Host) RemoveAll(dir string) error { return RemoveTree(h, dir) }

// Changed implements FS.
func (Host) Changed(path string) (time.Time, error) {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Sweep implements FS. A file system lists all that it holds.
func (Host) Sweep(string, string) error { return nil }

// Traits implements FS.
func (Host) Traits() Traits { return Traits{} }

// Watch implements FS. No call of a file system can be interrupted.
func (Host) Watch(context.Context) (stop func()) { return func() {} }

// Close implements FS.
func (Host) Close() {}

// List implements FS.
func (Host) List(dir string) ([]Entry, error) {
	found, err := os.ReadDir(dir)
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{e.Name(), e.IsDir()}
	}
	return entries, err
}

// SyncDir implements FS.
func (Host) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some network file systems refuse it: their names are synchronous.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
