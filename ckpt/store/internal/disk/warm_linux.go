package disk

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// local lists the file systems that make up the zeros of a hole by themselves, with no device or server.
var local = []uint32{unix.TMPFS_MAGIC, unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}

// Warms reports whether Warm is of use in a directory.
func (Host) Warms(dir string) bool {
	var about unix.Statfs_t
	return unix.Statfs(dir, &about) == nil && slices.Contains(local, uint32(about.Type))
}

// Warm extends a file, made if need be, to a size, and has the system give it pages. It writes
// nothing to a disk. It leaves a quarter of the file system free, for files that are needed now.
func (h Host) Warm(ctx context.Context, path string, size int64) error {
	// A step is short enough for a save not to wait long for its end, and a multiple of any page's size.
	const step = 2 << 20
	file, err := h.Open(path, Reuse)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = h.Open(path, New)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	fd := int(file.(hostFile).Fd())
	had, err := file.Size()
	for at := had / step * step; had < size && at < size && err == nil; at += step {
		var about unix.Statfs_t
		if err := unix.Fstatfs(fd, &about); err != nil || about.Bavail < about.Blocks/4 {
			return err
		}
		end := min(at+step, size)
		err = errors.Join(ctx.Err(), file.Truncate(end), populate(fd, at, int(end-at)))
	}
	return err
}

func populate(fd int, offset int64, length int) error {
	pages, err := unix.Mmap(fd, offset, length, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	return unix.Munmap(pages)
}
