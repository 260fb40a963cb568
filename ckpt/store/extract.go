package store

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// Extract copies the files that want accepts to dir/rank-N/NAME, and returns their
// paths. In NAME, each byte that could mean something to a file system is written
// as %XX. It overwrites nothing, and leaves no file half written. The files follow the umask.
func (c *Checkpoint) Extract(ctx context.Context, dir string, want func(rank int, f FileInfo) bool) (paths []string, _ error) {
	for rank := range c.Ranks {
		files, err := c.Files(ctx, rank)
		if err != nil {
			return paths, err
		}
		for _, info := range files {
			if !want(rank, info) {
				continue
			}
			path := filepath.Join(dir, "rank-"+strconv.Itoa(rank), format.Escape(info.Name))
			f, err := c.Open(ctx, rank, info.Name)
			if err == nil {
				progress := newMeter(ctx, sched.Host(), Progress{Operation: "extract", ID: c.ID, Total: info.Size}, toolInterval, c.progress)
				err = extract(path, io.TeeReader(io.NewSectionReader(f, 0, f.Size), progress))
			}
			if err != nil {
				return paths, err
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func extract(path string, from io.Reader) error {
	return wholefile.WriteNew(path, func(f *os.File) error {
		_, err := io.Copy(f, from)
		return err
	})
}
