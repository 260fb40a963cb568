package ckpt_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
)

// prepared waits until a rank has a spare file with pages for so many bytes, and returns it.
func (r *rank) prepared(pattern string, size int64) os.FileInfo {
	for ; ; time.Sleep(time.Millisecond) {
		must(r.ctx.Err())
		for _, path := range get(filepath.Glob(pattern)) {
			if info, err := os.Stat(path); err == nil && info.Sys().(*syscall.Stat_t).Blocks*512 >= size {
				return info
			}
		}
	}
}

func TestTheFirstSavesWriteOverFilesThatWereMadeMeanwhile(t *testing.T) {
	const size = 5 << 20
	dir := memoryDir(t)
	runJob(t, ckpt.Config{Dir: dir}, 1, func(r *rank) {
		var state struct{ Grid []byte }
		must(r.Protect("state", &state))
		get(r.Restore(r.ctx))
		state.Grid = make([]byte, size)
		_, _, err := r.Due(r.ctx)
		must(err)
		for _, name := range []string{"ckpt-00000001-*", "ckpt-00000002-*"} {
			spare := r.prepared(filepath.Join(dir, "spare", "rank-0.data"), size)
			r.save()
			saved := get(os.Stat(get(filepath.Glob(filepath.Join(dir, name, "rank-0.data")))[0]))
			equal("the save's having the spare file", true, os.SameFile(spare, saved))
		}
	})
	if _, err := os.Stat(filepath.Join(dir, "spare")); !os.IsNotExist(err) {
		t.Errorf("spare files are left: %v", err)
	}
}
