package site

import (
	"path/filepath"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/location"
)

// This file recognizes a directory that was named by mistake, where a job would find no
// checkpoint although its user can see one.

// IsCopy reports whether the site's own directory is that of one copy of a checkpoint.
func (s Site) IsCopy() bool {
	return slices.ContainsFunc(format.ManifestFiles(), func(file string) bool {
		f, err := s.FS.Open(location.Join(s.Root, file), disk.Read)
		if err != nil {
			return false
		}
		defer f.Close()
		return format.LooksLikeManifest(f)
	})
}

// IsCache reports whether the site is a job's corner of a node's cache.
func (s Site) IsCache() bool {
	job, _ := s.Job()
	return job == "" && jobName.MatchString(filepath.Base(s.Root))
}

// Bounds on a search for strays. A cache has its copies three levels down.
const (
	strayDepth  = 3
	strayVisits = 2000
	// In object storage each visit takes several round trips.
	strayObjectVisits = 20
)

// Stray returns a directory below the site that is a copy of a checkpoint, or the durable
// directory of a job that has saved; or else "". It does not look into the given caches.
func (s Site) Stray(caches []string) string {
	level, visits := []string{s.Root}, strayVisits
	if s.FS.Traits().Objects {
		visits = strayObjectVisits
	}
	for range strayDepth {
		var next []string
		for _, dir := range level {
			entries, _ := s.FS.List(dir) // what cannot be listed is not plainly a checkpoint
			for _, e := range entries {
				below := Site{s.FS, location.Join(dir, e.Name)}
				_, named := format.ParseName(e.Name) // it may be a link
				if !e.Dir && !named || slices.Contains(caches, below.Root) {
					continue
				}
				visits--
				if visits < 0 {
					return ""
				}
				if job, _ := below.Job(); below.IsCopy() || job != "" && !below.NeverSaved() {
					return below.Root
				}
				next = append(next, below.Root)
			}
		}
		level = next
	}
	return ""
}
