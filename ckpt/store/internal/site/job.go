package site

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/location"
)

// Empty files in the durable directory, which say all by being there.
const (
	// Saved is what version 1 has for a Line: the job has committed some checkpoint.
	Saved = "saved"
	// Halt asks the job to save and stop.
	Halt = "halt"
)

// Mark makes one of the empty files.
func (s Site) Mark(file string) error { return disk.Touch(s.FS, location.Join(s.Root, file)) }

// Unmark removes it.
func (s Site) Unmark(file string) error { return disk.Remove(s.FS, location.Join(s.Root, file)) }

// Marked reports whether it is there.
func (s Site) Marked(file string) bool { return disk.Exists(s.FS, location.Join(s.Root, file)) }

// Lacks reports whether it is certainly not there, which a failure to look does not show.
func (s Site) Lacks(file string) bool { return errors.Is(s.Look(file), fs.ErrNotExist) }

// Look returns why a file cannot be opened.
func (s Site) Look(file string) error {
	f, err := s.FS.Open(location.Join(s.Root, file), disk.Read)
	if err == nil {
		_ = f.Close() // it was not even read
	}
	return err
}

// HasSaved is the opposite of NeverSaved, but gives an error where object storage is unavailable.
func (s Site) HasSaved() (bool, error) {
	line, err := s.Line()
	if err == nil && len(line) == 0 {
		err = s.Look(Saved)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		}
	}
	if errors.Is(err, fault.ErrUnavailable) {
		return false, err
	}
	return true, nil
}

// LockFile returns the path of the file that Lock locks.
func (s Site) LockFile() string { return location.Join(s.Root, "lock") }

// Lock keeps other jobs and tools off the site. Any error but fault.ErrLocked
// means that it cannot be locked at all.
func (s Site) Lock() (io.Closer, error) {
	lock, err := s.FS.Lock(s.LockFile())
	if errors.Is(err, fault.ErrLocked) {
		if refusal, ok := errors.AsType[*fs.PathError](err); ok {
			err = refusal.Err // it may say who the holder is
		}
		return nil, fmt.Errorf("%s is %w", s.Root, err)
	}
	return lock, err
}

var jobName = regexp.MustCompile(`^job-[0-9a-f]{32}$`)

// Job returns the name under which caches keep the checkpoints of this durable
// directory, or "" if it has none yet. The name moves with the directory, and
// goes when that is emptied, so no job finds the cache of another.
func (s Site) Job() (string, error) {
	entries, err := s.FS.List(s.Root)
	for _, e := range entries {
		if jobName.MatchString(e.Name) && !e.Dir {
			return e.Name, nil
		}
	}
	return "", err
}

// NameJob is Job, but chooses a name if there is none.
func (s Site) NameJob() (string, error) {
	job, err := s.Job()
	if job != "" || err != nil {
		return job, err
	}
	var random [16]byte
	rand.Read(random[:])
	job = fmt.Sprintf("job-%x", random)
	return job, s.Mark(job)
}

// Cache returns a job's site in a node's cache.
func Cache(fsys disk.FS, cache, node, job string) Site {
	return Site{fsys, location.Join(cache, format.Escape(node), job)}
}
