// Package wholefile makes a user's file appear whole or not at all: it is written under a
// temporary name beside its place, synced, and renamed.
package wholefile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Resolve returns the absolute path, free of symbolic links, of the regular file that a user
// has named. Neither the file nor its directory need exist. A rename to the result keeps any
// link that leads there.
func Resolve(path string) (string, error) {
	switch base := filepath.Base(path); {
	case path == "":
		return "", errors.New("the path is empty")
	case strings.Contains(path, "://"):
		return "", fmt.Errorf("%q is a URL: give the path of a file", path)
	case strings.HasPrefix(path, "~/"):
		return "", fmt.Errorf("%q begins with ~, which only a shell expands: give the whole path", path)
	case strings.HasSuffix(path, "/") || base == "." || base == "..":
		return "", fmt.Errorf("%q names a directory: give the path of a file", path)
	}
	whole := path
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		whole = dir + "/" + path // Join would cancel a link against a ".." that follows it
	}
	whole, err := followLinks(whole)
	if err != nil {
		return "", fmt.Errorf("%q: %w", path, err)
	}
	if info, err := os.Stat(whole); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%q is not a regular file", path)
	}
	return whole, nil
}

// followLinks is filepath.EvalSymlinks for an absolute path whose end may be missing.
func followLinks(path string) (string, error) {
	for range maxLinks {
		followed, err := filepath.EvalSymlinks(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return followed, err
		}
		// The longest part that exists may end in a link to something that does not.
		head, rest := path, ""
		for !exists(head) {
			dir, base := filepath.Split(strings.TrimRight(head, "/"))
			head, rest = cmp.Or(strings.TrimRight(dir, "/"), "/"), "/"+base+rest
		}
		followed, err = filepath.EvalSymlinks(head)
		if err == nil {
			return filepath.Join(followed, rest), nil
		}
		target, err := os.Readlink(head)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(head)
			target = dir + target
		}
		path = target + rest
	}
	return "", syscall.ELOOP
}

// maxLinks is how many links to missing files are followed in a row.
const maxLinks = 40

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil || path == "/"
}

// Shorten cuts a file's name, so that a suffix still leaves it within a file system's limit.
func Shorten(name string) string {
	const longest = 220
	if len(name) <= longest {
		return name
	}
	return strings.ToValidUTF8(name[:longest], "")
}

// Write makes or replaces the file at path with what fill writes. Its mode follows the umask.
func Write(path string, fill func(*os.File) error) error {
	temporary, err := Prepare(path, fill)
	if err != nil {
		return err
	}
	if err := Rename(temporary, path); err != nil {
		_ = os.Remove(temporary) // it is gone if only the sync failed
		return err
	}
	return nil
}

// WriteNew is Write for a file that must not exist. It makes the directory if need be.
func WriteNew(path string, fill func(*os.File) error) error {
	inTheWay := &fs.PathError{Op: "create", Path: path, Err: syscall.EEXIST}
	if exists(path) {
		return inTheWay
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary, err := Prepare(path, fill)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	switch {
	case os.Link(temporary, path) == nil: // unlike a rename, that replaces nothing
		return nil
	case exists(path):
		return inTheWay
	}
	return os.Rename(temporary, path) // the file system has no links
}

// Prepare is Write up to the rename. It returns the temporary name, or leaves nothing.
func Prepare(path string, fill func(*os.File) error) (temporary string, _ error) {
	dir, base := filepath.Split(path)
	temporary = dir + "." + Shorten(base) + "." + rand.Text()[:12] + ".tmp"
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(temporary))
	}
	return temporary, nil
}

// Rename is os.Rename, and then syncs the directory that the file has come to.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// SyncDir makes a directory's names last through a crash, where the file system has a way to.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err == nil {
		err = errors.Join(d.Sync(), d.Close())
	}
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
