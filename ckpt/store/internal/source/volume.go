// Package source finds checkpoints, and reads them from whatever is left of
// them: a cache, another node's cache, parity, or the durable directory. It
// returns no byte that it has not verified.
//
// It serves both a running job, for which other nodes' caches are remote, and
// the tools, for which everything is a directory.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
)

// A Volume is a site that can be read, near or far. Calls must not overlap.
type Volume interface {
	Survey(ctx context.Context) ([]site.Holding, error)
	Manifest(ctx context.Context, name format.Name) (*format.Manifest, error)
	// ReadAt fills p from a copy's file.
	ReadAt(ctx context.Context, name format.Name, file string, p []byte, offset int64) error
	Close()
}

// Durable is the number of the durable directory in every list of volumes.
const Durable = 0

// Local is a Volume on this machine.
type Local struct {
	Site site.Site
	open map[string]disk.File
}

const maxOpenFiles = 128

// Survey implements Volume.
func (l *Local) Survey(ctx context.Context) ([]site.Holding, error) {
	defer l.Site.FS.Watch(ctx)()
	return l.Site.Survey()
}

// Manifest implements Volume.
func (l *Local) Manifest(ctx context.Context, name format.Name) (*format.Manifest, error) {
	defer l.Site.FS.Watch(ctx)()
	return l.Site.Manifest(name)
}

// ReadAt implements Volume.
func (l *Local) ReadAt(ctx context.Context, name format.Name, file string, p []byte, offset int64) (err error) {
	defer l.Site.FS.Watch(ctx)()
	path := l.Site.Path(name, file)
	f := l.open[path]
	if f == nil {
		if l.open == nil || len(l.open) == maxOpenFiles {
			l.Close()
			l.open = make(map[string]disk.File)
		}
		if f, err = l.Site.FS.Open(path, disk.Read); err != nil {
			return err
		}
		l.open[path] = f
	}
	if _, err = f.ReadAt(p, offset); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is too short", path)
	}
	return err
}

// Close closes the files that are open. The volume can still be used.
func (l *Local) Close() {
	for _, f := range l.open {
		_ = f.Close() // it was only read
	}
	l.open = nil
}
