package store

import (
	"os"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

// testdata/v1 was written by the first release: four ranks on nodes a, a, b and
// c, with Reed-Solomon parity, and a flush. It must never be written again, and
// stateOf, which says what is in it, must never change.
func TestVersion1IsStillRead(t *testing.T) {
	for _, lost := range [][]string{nil, {"cache"}, {"cache/a", "cache/c", "dir/ckpt-00000001-c77016999fa9ec04"}} {
		root := t.TempDir()
		if err := os.CopyFS(root, os.DirFS("testdata/v1")); err != nil {
			t.Fatal(err)
		}
		j := newJob(t, "aabc", ReedSolomon).with(nil)
		j.cfg.Dir, j.cfg.Cache = root+"/dir", root+"/cache"
		if got, err := j.archive().Verify(t.Context(), All); err != nil || !got[0].Sound() {
			t.Fatalf("%+v, %v", got, err)
		}
		for _, path := range lost {
			if err := disk.RemoveAll(disk.Host{}, root+"/"+path); err != nil {
				t.Fatal(err)
			}
		}
		j.expect(1)
	}
}
