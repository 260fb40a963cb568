package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A checkpoint is a program's memory, so it is for its owner's eyes, unless it is put in a directory
// that is plainly shared with a group. There it follows the umask, and belongs to that group.
//
// Such a directory can be read by its group, cannot be written by everyone, and either has the setgid
// bit, or can be written by a group that is one of the user's but not the primary one. No umask
// brings either about, so a directory that the store makes is shared only if its parent is.

// An access is what a directory says of what is made in it.
type access struct {
	mode   fs.FileMode
	group  int
	shared bool
}

// accessFor looks at the directory that holds a path. One that it cannot look at is private.
func accessFor(path string) access {
	info, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return access{}
	}
	a := access{mode: info.Mode(), group: int(info.Sys().(*syscall.Stat_t).Gid)}
	switch {
	case a.mode&0o050 != 0o050 || a.mode&0o002 != 0:
	case a.mode&fs.ModeSetgid != 0:
		a.shared = true
	case a.mode&0o020 != 0 && a.group != os.Getegid():
		groups, _ := os.Getgroups() // without them it stays private
		a.shared = slices.Contains(groups, a.group)
	}
	return a
}

// Perm returns the permissions with which to create a file of a checkpoint's data at a path.
func Perm(path string) fs.FileMode { return accessFor(path).perm() }

func (a access) perm() fs.FileMode {
	if a.shared {
		return 0o664
	}
	return 0o600
}

// mkdir makes a directory that is shared if its parent is, and only then.
func (a access) mkdir(path string) error {
	perm := fs.FileMode(0o777)
	if a.shared {
		perm = 0o775 // if everyone could write to it, it would not count as shared
	} else if a.mode&fs.ModeSetgid != 0 {
		perm = 0o700 // it inherits the bit, and would otherwise look shared
	}
	if err := os.Mkdir(path, perm); err != nil || !a.shared {
		return err
	}
	// Linux has done this already below a setgid directory. Where it fails, the files stay private.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSetgid == 0 && os.Lchown(path, -1, a.group) == nil {
		_ = os.Chmod(path, info.Mode().Perm()|fs.ModeSetgid)
	}
	return nil
}

// fit gives a file the group of a shared directory. A reused one also gets the permissions that a
// new one would: its directory has just been made, and so shows the umask. A file system that
// refuses has its own idea of permissions, which is no reason to fail a save.
func (a access) fit(f *os.File, info fs.FileInfo, reused bool) {
	if a.shared && int(info.Sys().(*syscall.Stat_t).Gid) != a.group {
		_ = f.Chown(-1, a.group)
	}
	if perm := a.perm() & a.mode; reused && a.mode != 0 && info.Mode().Perm() != perm {
		_ = f.Chmod(perm)
	}
}
