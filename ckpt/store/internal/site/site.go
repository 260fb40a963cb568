// Package site manages one directory of checkpoints: the durable one, or a job's
// corner of a node's cache. It commits and removes copies in an order that a
// crash at any point leaves sound.
package site

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/location"
)

// A Site is a directory with a directory for each copy of a checkpoint.
type Site struct {
	FS   disk.FS
	Root string // a path, or the location.Name of a URL
}

// Path returns the path of a copy's file, or of its directory for "".
func (s Site) Path(name format.Name, file string) string {
	return location.Join(s.Root, name.String(), file)
}

// A Holding is what a site has of one copy.
type Holding struct {
	Name  format.Name
	Files []string // in order
}

// Has reports whether the file is there.
func (h Holding) Has(file string) bool {
	_, found := slices.BinarySearch(h.Files, file)
	return found
}

// Committed reports whether a manifest was written here. It may be damaged.
func (h Holding) Committed() bool { return slices.ContainsFunc(format.ManifestFiles(), h.Has) }

// Survey lists what the site holds. One that does not exist holds nothing.
func (s Site) Survey() ([]Holding, error) {
	entries, err := s.FS.List(s.Root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var holdings []Holding
	for _, e := range entries {
		name, ok := format.ParseName(e.Name)
		if !ok || !e.Dir {
			continue
		}
		h, err := s.Holding(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a live job has just removed it
		} else if err != nil {
			return nil, err
		}
		holdings = append(holdings, h)
	}
	return holdings, nil
}

// Holding lists what the site holds of one copy.
func (s Site) Holding(name format.Name) (Holding, error) {
	files, err := s.FS.List(s.Path(name, ""))
	h := Holding{Name: name}
	for _, f := range files {
		h.Files = append(h.Files, f.Name)
	}
	return h, err
}

// ReadManifest reads one of a copy's manifest files.
func (s Site) ReadManifest(name format.Name, file string) (*format.Manifest, error) {
	path := s.Path(name, file)
	f, err := s.FS.Open(path, disk.Read)
	if err != nil {
		return nil, fault.Damaged("%w", err)
	}
	defer f.Close()
	size, err := f.Size()
	if err == nil && size > format.MaxRecord {
		err = fmt.Errorf("%s has %d bytes; the limit is %d", path, size, format.MaxRecord)
	}
	if err != nil {
		return nil, fault.Damaged("%w", err)
	}
	data := make([]byte, size)
	if _, err := f.ReadAt(data, 0); err != nil {
		return nil, fault.Damaged("%s: %w", path, err)
	}
	m, err := format.DecodeManifest(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if m.Name() != name {
		return nil, fault.Damaged("%s belongs to %v", path, m.Name())
	}
	return m, nil
}

// Manifest reads whichever of a copy's manifest files is whole.
func (s Site) Manifest(name format.Name) (m *format.Manifest, first error) {
	for _, file := range format.ManifestFiles() {
		m, err := s.ReadManifest(name, file)
		if err == nil || errors.Is(err, fault.ErrNewerFormat) || errors.Is(err, fault.ErrUnavailable) {
			return m, err
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// Make makes a copy's directory.
func (s Site) Make(name format.Name) error { return disk.MkdirAll(s.FS, s.Path(name, "")) }

// Settle makes a copy's directory, and the names in it, outlast a crash.
func (s Site) Settle(name format.Name) error {
	if err := s.FS.SyncDir(s.Path(name, "")); err != nil {
		return err
	}
	return s.FS.SyncDir(s.Root)
}

// Commit writes the manifest of a copy whose files are all synced.
func (s Site) Commit(m *format.Manifest) error {
	err := s.Settle(m.Name())
	for _, file := range format.ManifestFiles() {
		if err == nil {
			err = s.putManifest(disk.Publish, m, file)
		}
	}
	return err
}

// WriteManifest writes, or replaces, one of a copy's manifest files.
func (s Site) WriteManifest(m *format.Manifest, file string) error {
	return s.putManifest(disk.Replace, m, file)
}

func (s Site) putManifest(put func(disk.FS, string, func(disk.File) error) error, m *format.Manifest, file string) error {
	data, err := m.Encode()
	if err != nil {
		return err
	}
	return put(s.FS, s.Path(m.Name(), file), func(f disk.File) error {
		_, err := f.WriteAt(data, 0)
		return err
	})
}

// Withdraw undoes Commit. Only then may the copy's other files be touched.
func (s Site) Withdraw(name format.Name) error {
	for _, file := range format.ManifestFiles() {
		if err := disk.Remove(s.FS, s.Path(name, file)); err != nil {
			return err
		}
	}
	if err := s.FS.SyncDir(s.Path(name, "")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Remove removes a copy.
func (s Site) Remove(name format.Name) error {
	if err := s.Withdraw(name); err != nil {
		return err
	}
	return s.FS.RemoveAll(s.Path(name, ""))
}

func (s Site) spare(file string) string { return location.Join(s.Root, "spare", file) }

// Sweep clears the uploads that dead writers have left unfinished. The caller holds the lock.
// It touches only those of copies, since other jobs may have their directories within this one.
func (s Site) Sweep() error { return s.FS.Sweep(s.Root, "ckpt-") }

// recycles reports whether the storage has files that can be written over.
func (s Site) recycles() bool { return !s.FS.Traits().Objects }

// Recycle removes a copy, but leaves its ranks' files for Create. Writing over
// their pages costs far less than freeing them and having new ones allocated.
func (s Site) Recycle(h Holding) error {
	if err := s.Withdraw(h.Name); err != nil {
		return err
	}
	if s.recycles() && disk.MkdirAll(s.FS, s.spare("")) == nil {
		for _, file := range h.Files {
			if recyclable(file) {
				_ = s.FS.Rename(s.Path(h.Name, file), s.spare(file)) // or else it is removed below
			}
		}
	}
	return s.FS.RemoveAll(s.Path(h.Name, ""))
}

// DropSpares removes what Recycle has left, and nothing else: the directory may
// be one that its owner also uses.
func (s Site) DropSpares() error {
	if !s.recycles() {
		return nil
	}
	dir := s.spare("")
	entries, err := s.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := disk.Remove(s.FS, dir); !errors.Is(err, fs.ErrExist) { // it was empty, or a link
		return err
	}
	for _, e := range entries {
		if recyclable(e.Name) {
			err = errors.Join(err, disk.Remove(s.FS, s.spare(e.Name)))
		}
	}
	if last := disk.Remove(s.FS, dir); !errors.Is(last, fs.ErrExist) {
		err = errors.Join(err, last)
	}
	return err
}

func recyclable(file string) bool { return strings.HasPrefix(file, "rank-") }

// Create opens a new file in a copy's directory. It may hold old bytes, so its
// writer must truncate it.
func (s Site) Create(name format.Name, file string) (disk.File, error) {
	if err := s.Make(name); err != nil {
		return nil, err
	}
	path := s.Path(name, file)
	if s.recycles() && s.FS.Rename(s.spare(file), path) == nil {
		if f, err := s.FS.Open(path, disk.Reuse); err == nil {
			return f, nil
		}
		// Somebody has linked to it, perhaps as a backup, so its bytes must stay.
		if err := s.FS.Remove(path); err != nil {
			return nil, err
		}
	}
	return s.FS.Open(path, disk.Write)
}
