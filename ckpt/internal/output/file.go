// Package output keeps a file that a program appends to, and that can be taken back to an
// earlier length. It destroys nothing: what it takes out of a file goes to a folder beside
// that file (aside.go). It knows nothing of ranks or of checkpoints.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// MaxHeld is the most bytes that a File takes before it has been opened.
const MaxHeld = 64 << 20

// A Mark stands for the contents of a file up to some moment. Its fields' names are stored.
type Mark struct {
	Length int64
	Sum    uint32 // CRC-32C
}

// Write moves the mark past p.
func (m *Mark) Write(p []byte) (int, error) {
	m.Length += int64(len(p))
	m.Sum = crc.Update(m.Sum, p)
	return len(p), nil
}

// A File holds what is written to it in memory until Begin or RollBack opens it. From then on
// each write goes straight to the end of the file, and mark stands for all that the file has.
// After a failure, which leaves the file incomplete, every call but RollBack fails.
//
// Write, Sync and Mark may be called from any goroutine.
type File struct {
	// Path is as wholefile.Resolve gives it.
	Path string

	mu     sync.Mutex
	held   []byte
	file   *os.File // nil until it is opened
	mark   Mark
	failed error
}

func (f *File) Write(p []byte) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.failed != nil:
		return 0, f.failed
	case f.file != nil:
		return f.append(p)
	case len(p) > MaxHeld-len(f.held):
		return 0, f.fail(fmt.Errorf("more than %d bytes were written to %q before Restore: call Restore first", MaxHeld, f.Path))
	}
	f.held = append(f.held, p...)
	return len(p), nil
}

func (f *File) append(p []byte) (int, error) {
	n, err := f.file.Write(p)
	_, _ = f.mark.Write(p[:n]) // it cannot fail
	return n, f.fail(err)
}

// fail notes the first failure, and returns err, which may be nil.
func (f *File) fail(err error) error {
	if f.failed == nil {
		f.failed = err
	}
	return err
}

// Opened reports whether Begin or RollBack has succeeded.
func (f *File) Opened() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file != nil
}

// Holding reports whether anything has been written that is in no file yet.
func (f *File) Holding() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.held) > 0
}

// InUse reports whether another File, of any process, has the path open.
func (f *File) InUse() bool {
	if f.Opened() {
		return false
	}
	probe, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer probe.Close()
	return errors.Is(unix.Flock(int(probe.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// Begin starts the file afresh with what has been held, unless it is open already. It returns
// where the file that was in its place has gone, or "" if there was none.
func (f *File) Begin() (aside string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil || f.failed != nil {
		return "", f.failed
	}
	aside, err = moveAside(f.Path)
	if err == nil {
		err = f.open(Mark{})
	}
	if err != nil {
		return aside, err
	}
	_, err = f.append(f.held)
	f.held = nil
	return aside, err
}

// open opens the file, whose contents the mark stands for, and makes it if need be.
func (f *File) open(mark Mark) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if f.file != nil {
		_ = f.file.Close() // what was written to it is being taken back
	}
	// The lock is only a sign for InUse. Without it, Mark still finds a second writer out.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	f.file, f.mark, f.failed = file, mark, nil
	return f.fail(wholefile.SyncDir(filepath.Dir(f.Path)))
}

// Mark returns the mark of what has been written to an open file. It fails if the file at the
// path is no longer just that.
func (f *File) Mark() (Mark, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed != nil {
		return Mark{}, f.failed
	}
	own, err := f.file.Stat()
	if err != nil {
		return Mark{}, err
	}
	switch named, err := os.Stat(f.Path); {
	case errors.Is(err, fs.ErrNotExist):
		return Mark{}, f.meddled("removed")
	case err != nil:
		return Mark{}, err
	case !os.SameFile(own, named):
		return Mark{}, f.meddled("replaced")
	case own.Size() != f.mark.Length:
		return Mark{}, f.meddled(fmt.Sprintf("changed from %d bytes to %d", f.mark.Length, own.Size()))
	}
	return f.mark, nil
}

func (f *File) meddled(how string) error {
	return fmt.Errorf("%q has been %s by something else while the job was writing it: start the job again from its last checkpoint", f.Path, how)
}

// CopyTo writes the contents of an open file, up to one of its marks.
func (f *File) CopyTo(w io.Writer, mark Mark) error {
	var copied Mark
	if _, err := io.Copy(io.MultiWriter(w, &copied), io.NewSectionReader(f.file, 0, mark.Length)); err != nil {
		return err
	}
	if copied != mark {
		return f.meddled("changed")
	}
	return nil
}

// Sync makes all that has been written to an open file last through a crash. Writes go on meanwhile.
func (f *File) Sync() error {
	f.mu.Lock()
	file := f.file
	f.mu.Unlock()
	err := file.Sync()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fail(err) // a second try would succeed, though the bytes are lost
}

// Close drops what is held, and makes later writes fail. What matters must have been synced.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		_ = f.file.Close() // Sync has reported what this could
	}
	f.held = nil
	f.failed = &fs.PathError{Op: "write", Path: f.Path, Err: fs.ErrClosed}
}
