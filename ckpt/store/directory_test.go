package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestTextThatIsNoPathIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, words := range map[string]string{"s3://bucket/job7": "URL", "gs://bucket": "URL", "file:///tmp/x": "URL", "~/ckpt": "no shell", "$SCRATCH/ckpt": "no shell"} {
		for _, set := range []func(*Config){
			func(c *Config) { c.Dir = text },
			func(c *Config) { c.Cache = text },
			func(c *Config) { c.Levels = []Level{{Every: 2, Cache: text}} },
		} {
			j := onHost(t, "a", "")
			set(&j.cfg)
			j.fails(saving(1), ErrInvalid, text, words)
		}
		_, listing := Archive{Dir: text}.List(t.Context())
		if _, pruning := (Archive{Dir: text}).Prune(t.Context(), 1); !errors.Is(listing, ErrInvalid) || !errors.Is(pruning, ErrInvalid) || !errors.Is(Halt(text), ErrInvalid) {
			t.Errorf("%s: %v, %v, %v", text, listing, pruning, Halt(text))
		}
	}
	if made, err := os.ReadDir("."); len(made) > 0 || err != nil {
		t.Errorf("these were made: %v, %v", made, err)
	}
}

func TestADirectoryThatIsOrHoldsACheckpointIsNoFreshStart(t *testing.T) {
	j := onHost(t, "a", Single)
	j.run(then(saving(1), flushing))
	only := func(pattern ...string) string {
		paths, err := filepath.Glob(filepath.Join(pattern...))
		if err != nil || len(paths) != 1 {
			t.Fatal(paths, err)
		}
		return paths[0]
	}
	durable, renamed, linked := only(j.cfg.Dir, "ckpt-*"), t.TempDir(), t.TempDir()
	if err := errors.Join(os.CopyFS(filepath.Join(renamed, "backup"), os.DirFS(durable)), os.Symlink(durable, filepath.Join(linked, filepath.Base(durable)))); err != nil {
		t.Fatal(err)
	}
	for dir, words := range map[string]string{
		durable:                         "is one checkpoint",
		only(j.cfg.Cache, "a", "job-*"): "part of a cache",
		only(j.cfg.Cache, "a"):          "but holds",
		j.cfg.Cache:                     "but holds",
		filepath.Dir(j.cfg.Dir):         "but holds " + j.cfg.Dir,
		renamed:                         "but holds",
		linked:                          "but holds",
	} {
		wrong := onHost(t, "a", "")
		wrong.cfg.Dir = dir
		for range 2 { // the first try leaves nothing that makes it right
			wrong.fails(restoring(0), ErrInvalid, words)
		}
	}
}

func TestTheCacheMayBeInAnEmptiedDirectory(t *testing.T) {
	j := newJob(t, "a", Single)
	j.cfg.Cache = "/dir/cache"
	j.save(1)
	for name := range j.fs.find("/dir").names {
		if name != "cache" {
			j.fs.erase("/dir/" + name)
		}
	}
	j.expect(0)
}

func TestOpenFindsADirectoryThatCannotBeWritten(t *testing.T) {
	for errno, kind := range map[syscall.Errno]error{syscall.EROFS: syscall.EROFS, syscall.EACCES: fs.ErrPermission} {
		j := newJob(t, "ab", XOR).save(1)
		j.refuse("create", "/dir/", errno, always)
		j.fails(func(proc) error { return nil }, kind, "no checkpoint could be saved in /dir")
	}
}
