package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return info.Mode().Perm()
}

func TestFilesFollowTheUmaskOnlyWhereAGroupSharesTheDirectory(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for _, c := range []struct {
		name  string
		dir   fs.FileMode
		umask int
		want  fs.FileMode
	}{
		{"private", 0o700, 0o022, 0o600},
		{"a lax umask", 0o775, 0o002, 0o600},
		{"no umask", 0o777, 0, 0o600},
		{"as /tmp", 0o777 | fs.ModeSticky, 0o002, 0o600},
		{"as /dev/shm in a pod", 0o777 | fs.ModeSticky | fs.ModeSetgid, 0o022, 0o600},
		{"setgid for a quota", 0o700 | fs.ModeSetgid, 0o022, 0o600},
		{"shared", 0o750 | fs.ModeSetgid, 0o027, 0o640},
		{"shared for writing", 0o770 | fs.ModeSetgid | fs.ModeSticky, 0o002, 0o664},
		{"shared, with no umask", 0o770 | fs.ModeSetgid, 0, 0o664},
		{"shared, with a strict umask", 0o770 | fs.ModeSetgid, 0o077, 0o600},
	} {
		root := t.TempDir()
		syscall.Umask(c.umask)
		below, old := filepath.Join(root, "job", "copy"), filepath.Join(root, "old")
		err := errors.Join(os.Chown(root, -1, os.Getegid()), os.Chmod(root, c.dir), MkdirAll(Host{}, below), Touch(Host{}, root+"/mark"), Touch(Host{}, below+"/new"),
			os.WriteFile(old, nil, 0o600), os.Chmod(old, 0o644), os.Rename(old, below+"/reused"))
		if err != nil {
			t.Fatal(err)
		}
		f, err := Host{}.Open(below+"/reused", Reuse)
		if err != nil || f.Close() != nil {
			t.Fatal(err)
		}
		for _, path := range []string{root + "/mark", below + "/new", below + "/reused"} {
			if got := modeOf(t, path); got != c.want {
				t.Errorf("%s: %s has %v, and not %v", c.name, filepath.Base(path), got, c.want)
			}
		}
	}
}
