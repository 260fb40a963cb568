package store

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
)

// Halt leaves in a durable directory a request that its job save and stop. The
// request stays until ClearHalt; obeying it is up to the job.
func Halt(dir string) error {
	if err := cmp.Or(checkPath(dir), checkDurable(hostSite(dir))); err != nil {
		return err
	}
	// The file is made anew, since its time says whom it is meant for.
	return cmp.Or(ClearHalt(dir), hostSite(dir).Mark(site.Halt))
}

// HaltTime returns when the request was made, or the zero time if there is none.
func HaltTime(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, site.Halt))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Idle reports whether it is certain that no job has a durable directory open.
func Idle(dir string) bool { return disk.Host{}.Unlocked(hostSite(dir).LockFile()) }

// HaltRequested reports whether there is a request. It costs one look at the
// directory, so a job has one rank ask, now and then.
func HaltRequested(dir string) bool { return hostSite(dir).Marked(site.Halt) }

// ClearHalt withdraws the request, if there is one.
func ClearHalt(dir string) error { return hostSite(dir).Unmark(site.Halt) }

func hostSite(dir string) site.Site { return site.Site{FS: disk.Host{}, Root: dir} }
