package site

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/internal/location"
)

// A Label is what a durable directory can say of a checkpoint, by an empty file.
type Label string

const (
	// Pinned is a checkpoint that stays for good.
	Pinned Label = "pin"
	// Bad is one that no job is to go on from.
	Bad Label = "bad"
)

// File returns the name of the file that gives a checkpoint the label.
func (l Label) File(id uint64) string { return fmt.Sprintf("%s-%08d", l, id) }

// parse reports whether a name is exactly what File returns for some ID.
func (l Label) parse(file string) (id uint64, ok bool) {
	id, err := strconv.ParseUint(strings.TrimPrefix(file, string(l)+"-"), 10, 62)
	return id, err == nil && id > 0 && l.File(id) == file
}

// IDs are those of some checkpoints, in rising order.
type IDs []uint64

// Has reports whether an ID is among them.
func (ids IDs) Has(id uint64) bool {
	_, found := slices.BinarySearch(ids, id)
	return found
}

// Marks are the checkpoints that have each label.
type Marks struct{ Pinned, Bad IDs }

// Marks reads the labels, by one listing.
func (s Site) Marks() (Marks, error) {
	entries, err := s.FS.List(s.Root)
	return marksAmong(entries), err
}

func marksAmong(entries []disk.Entry) Marks {
	with := func(l Label) (ids IDs) {
		for _, e := range entries {
			if id, ok := l.parse(e.Name); ok {
				ids = append(ids, id)
			}
		}
		slices.Sort(ids)
		return ids
	}
	return Marks{Pinned: with(Pinned), Bad: with(Bad)}
}

// Last returns the highest ID that has a label, or 0.
func (m Marks) Last() uint64 { return slices.Max(slices.Concat(IDs{0}, m.Pinned, m.Bad)) }

// Whoever evicts and whoever pins share no lock, so each writes first and looks second. An
// eviction makes its file, reads the marks, removes copies, and removes its file. A pin makes its
// file, waits for the evictions that it then sees, and looks for its checkpoint. So an eviction
// has either seen the pin, or is over before the pin looks.

var evictionName = regexp.MustCompile(`^evicting-[0-9a-f]{16}$`)

// BeginEviction makes the file of an eviction. It returns the name, for EndEviction. The file need
// not outlast a crash, which ends the eviction too. A directory that is full does without one:
// with no room for an empty file there is none for a pin, and room must be made.
func (s Site) BeginEviction() (file string, _ error) {
	file = fmt.Sprintf("evicting-%016x", rand.Uint64())
	f, err := s.FS.Open(location.Join(s.Root, file), disk.Write)
	switch {
	case err != nil:
	case s.FS.Traits().Objects:
		err = disk.Finish(f, nil)
	default:
		err = f.Close()
	}
	switch {
	case err == nil:
		return file, nil
	case fault.OutOfSpace(err):
		_ = s.Unmark(file) // it was hardly made, and the next Open clears it
		return "", nil
	}
	return "", errors.Join(err, s.Unmark(file))
}

// EndEviction removes the file that BeginEviction has made, if any.
func (s Site) EndEviction(file string) error {
	if file == "" {
		return nil
	}
	return s.Unmark(file)
}

// Evictions lists the files of the evictions that are under way, or that a crash has ended.
func (s Site) Evictions() (files []string, _ error) {
	entries, err := s.FS.List(s.Root)
	for _, e := range entries {
		if evictionName.MatchString(e.Name) {
			files = append(files, e.Name)
		}
	}
	return files, err
}

// ClearEvictions removes what crashes have left of those. The caller holds the lock.
func (s Site) ClearEvictions() error {
	files, err := s.Evictions()
	for _, file := range files {
		err = errors.Join(err, s.Unmark(file))
	}
	return err
}
