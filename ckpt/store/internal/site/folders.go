package site

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

// A cache has a folder for each name that a node has used it under. A node that comes back with
// another name finds its checkpoints in the folder of the old one.

// Siblings returns the job's sites under the other names in the cache of s. It returns none of a
// cache that it cannot list, and none that it cannot look into.
func (s Site) Siblings() (sites []Site) {
	node, job := filepath.Dir(s.Root), filepath.Base(s.Root)
	entries, _ := s.FS.List(filepath.Dir(node))
	for _, e := range entries {
		at := Site{s.FS, filepath.Join(filepath.Dir(node), e.Name, job)}
		if at.Root == s.Root {
			continue
		}
		if _, err := s.FS.List(at.Root); err == nil {
			sites = append(sites, at)
		}
	}
	return sites
}

// Folder returns the name of the node's folder that a cache's site is in.
func (s Site) Folder() string { return filepath.Base(filepath.Dir(s.Root)) }

// Under returns the job's site in another folder of the same cache.
func (s Site) Under(folder string) Site {
	return Site{s.FS, filepath.Join(filepath.Dir(filepath.Dir(s.Root)), folder, filepath.Base(s.Root))}
}

// Vacate removes a cache's site that has no copies, and then the node's folder, unless
// something else is in them.
func (s Site) Vacate() error {
	err := errors.Join(s.DropSpares(), disk.Remove(s.FS, s.LockFile()))
	if err == nil {
		err = disk.Remove(s.FS, s.Root)
	}
	node := filepath.Dir(s.Root)
	entries, _ := s.FS.List(filepath.Dir(node))
	if err == nil && slices.Contains(entries, disk.Entry{Name: s.Folder(), Dir: true}) { // and not a link
		_ = s.FS.Remove(node) // another job may use it, or it may be a mount point
	}
	if errors.Is(err, fs.ErrExist) { // which says "not empty"
		return nil
	}
	return err
}

// With returns a site for reading that also has what some others hold, on the same FS.
func (s Site) With(others []Site) Site {
	if len(others) == 0 {
		return s
	}
	u := &union{FS: s.FS, roots: []string{s.Root}}
	for _, at := range others {
		u.roots = append(u.roots, at.Root)
	}
	return Site{u, s.Root}
}

// A union reads a path below its first root from below any of them.
type union struct {
	disk.FS
	roots []string
}

// each calls f with the path below each root, until that returns true.
func (u *union) each(path string, f func(path string) (done bool)) {
	for _, root := range u.roots {
		if f(root + strings.TrimPrefix(path, u.roots[0])) {
			return
		}
	}
}

// telling returns the error that says more.
func telling(first, next error) error {
	if first == nil || errors.Is(first, fs.ErrNotExist) && !errors.Is(next, fs.ErrNotExist) {
		return next
	}
	return first
}

// Open implements disk.FS.
func (u *union) Open(path string, mode disk.Mode) (file disk.File, failure error) {
	u.each(path, func(path string) bool {
		f, err := u.FS.Open(path, mode)
		if err != nil {
			failure = telling(failure, err)
			return false
		}
		file, failure = f, nil
		return true
	})
	return file, failure
}

// List implements disk.FS. It fails only if no root has the directory to list.
func (u *union) List(dir string) (all []disk.Entry, failure error) {
	listed := false
	u.each(dir, func(dir string) bool {
		entries, err := u.FS.List(dir)
		if err != nil {
			failure = telling(failure, err)
		}
		all, listed = append(all, entries...), listed || err == nil
		return false
	})
	if !listed {
		return nil, failure
	}
	slices.SortFunc(all, func(a, b disk.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b disk.Entry) bool { return a.Name == b.Name }), nil
}
