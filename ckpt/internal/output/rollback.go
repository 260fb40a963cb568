package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// maxUndone is how many of the newest pieces are tried in the search for earlier contents.
const maxUndone = 64

// A Plan says how a file gets back to a mark. Making one changes nothing.
type Plan struct {
	// Fault says what is wrong with the file, as in "is missing". It is "" if the file begins
	// with the right contents.
	Fault string

	mark Mark
	// For a file with a fault, one of these has the contents.
	stretches []stretch
	kept      io.ReaderAt
}

// A stretch is the start of a file.
type stretch struct {
	path   string
	length int64
}

// ErrLost is a file whose earlier contents are nowhere to be found.
var ErrLost = errors.New("its contents are lost")

// Plan finds the contents that a mark stands for: in the file, or else in kept unless that is
// nil, or else in the file as it was before some of its pieces were set aside.
func (f *File) Plan(mark Mark, kept io.ReaderAt) (*Plan, error) {
	p := &Plan{mark: mark}
	var now []stretch
	switch info, err := os.Stat(f.Path); {
	case errors.Is(err, fs.ErrNotExist):
		p.Fault = "is missing"
	case err != nil:
		return nil, err
	case info.Size() < mark.Length:
		now = []stretch{{f.Path, info.Size()}}
		p.Fault = fmt.Sprintf("has %d bytes, and had %d", info.Size(), mark.Length)
	default:
		now = []stretch{{f.Path, info.Size()}}
		same, err := hold(now, mark)
		if same || err != nil {
			return p, err
		}
		p.Fault = "has other contents than it had"
	}
	if kept != nil || mark.Length == 0 {
		p.kept = kept
		return p, nil
	}
	pieces := piecesOf(f.Path)
	for _, piece := range pieces[:min(len(pieces), maxUndone)] {
		info, err := os.Stat(piece.pathFor(f.Path))
		if err != nil {
			return nil, err
		}
		now = append(shorten(now, piece.offset), stretch{piece.pathFor(f.Path), info.Size()})
		same, err := hold(now, mark)
		if same || err != nil {
			p.stretches = shorten(now, mark.Length)
			return p, err
		}
	}
	return nil, fmt.Errorf("%q %s, so %w", f.Path, p.Fault, ErrLost)
}

// shorten returns the stretches that have the first so many bytes.
func shorten(stretches []stretch, length int64) (short []stretch) {
	for _, s := range stretches {
		s.length = min(s.length, length)
		length -= s.length
		if s.length > 0 {
			short = append(short, s)
		}
	}
	return short
}

// hold reports whether the stretches begin with what a mark stands for.
func hold(stretches []stretch, mark Mark) (bool, error) {
	stretches = shorten(stretches, mark.Length)
	var found Mark
	for _, s := range stretches {
		found.Length += s.length
	}
	if found.Length < mark.Length {
		return false, nil
	}
	found = Mark{}
	err := copyStretches(&found, stretches)
	return found == mark, err
}

func copyStretches(w io.Writer, stretches []stretch) error {
	for _, s := range stretches {
		file, err := os.Open(s.path)
		if err != nil {
			return err
		}
		_, err = io.CopyN(w, file, s.length)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// RollBack carries out a plan, drops what has been held, and opens the file. It returns where
// the contents that it has taken out have gone, or "" if there were none.
func (f *File) RollBack(p *Plan) (aside string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.Fault == "" {
		aside, err = cutAside(f.Path, p.mark.Length)
	} else {
		aside, err = p.putBack(f.Path)
	}
	if err != nil {
		return aside, err
	}
	f.held = nil
	return aside, f.open(p.mark)
}

// putBack replaces the file at a path with the plan's contents.
func (p *Plan) putBack(path string) (aside string, _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	temporary, err := wholefile.Prepare(path, func(file *os.File) (err error) {
		if before, err := os.Stat(path); err == nil {
			_ = file.Chmod(before.Mode().Perm()) // some file systems have no modes
		}
		var written Mark
		to := io.MultiWriter(file, &written)
		if p.kept != nil {
			_, err = io.Copy(to, io.NewSectionReader(p.kept, 0, p.mark.Length))
		} else {
			err = copyStretches(to, p.stretches)
		}
		if err == nil && written != p.mark {
			err = fmt.Errorf("the contents for %q are not those that it had", path)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	aside, err = moveAside(path)
	if err != nil {
		return "", errors.Join(err, os.Remove(temporary))
	}
	return aside, wholefile.Rename(temporary, path)
}
