package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// A piece is what was once the end of a file, from an offset on. The pieces of log.txt lie in
// the folder log.txt.old, numbered in the order in which they were set aside.
type piece struct {
	number int
	offset int64
}

const pieceName = "%04d-from-byte-%d"

func folderOf(path string) string {
	dir, base := filepath.Split(path)
	return dir + wholefile.Shorten(base) + ".old"
}

func (p piece) pathFor(path string) string {
	return filepath.Join(folderOf(path), fmt.Sprintf(pieceName, p.number, p.offset))
}

// piecesOf lists the pieces of a file, from the newest.
func piecesOf(path string) (pieces []piece) {
	entries, _ := os.ReadDir(folderOf(path)) // a folder that cannot be read offers nothing
	for _, e := range entries {
		var p piece
		_, err := fmt.Sscanf(e.Name(), "%d-from-byte-%d", &p.number, &p.offset)
		if err == nil && p.offset >= 0 && e.Name() == fmt.Sprintf(pieceName, p.number, p.offset) {
			pieces = append(pieces, p)
		}
	}
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(b.number, a.number) })
	return pieces
}

// nextPiece returns an unused path for the end of a file.
func nextPiece(path string, offset int64) (string, error) {
	if err := os.MkdirAll(folderOf(path), 0o777); err != nil {
		return "", err
	}
	if _, err := os.ReadDir(folderOf(path)); err != nil {
		return "", err
	}
	next := piece{1, offset}
	if pieces := piecesOf(path); len(pieces) > 0 {
		next.number = pieces[0].number + 1
	}
	return next.pathFor(path), wholefile.SyncDir(filepath.Dir(path))
}

// moveAside makes a piece of a whole file, and returns its path. It returns "" for a file that
// is missing or empty.
func moveAside(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%q is not a regular file", path)
	case info.Size() == 0:
		return "", nil
	}
	aside, err := nextPiece(path, 0)
	if err != nil {
		return "", err
	}
	return aside, wholefile.Rename(path, aside)
}

// cutAside shortens a file to a length, once the rest is safe in a piece. It returns the path of
// that, or "" if there was no more.
func cutAside(path string, length int64) (string, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() <= length {
		return "", err
	}
	aside, err := nextPiece(path, length)
	if err != nil {
		return "", err
	}
	err = wholefile.Write(aside, func(to *os.File) error {
		_ = to.Chmod(info.Mode().Perm()) // some file systems have no modes
		_, err := io.Copy(to, io.NewSectionReader(file, length, info.Size()-length))
		return err
	})
	if err != nil {
		return "", err
	}
	return aside, errors.Join(file.Truncate(length), file.Sync())
}
