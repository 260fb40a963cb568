package ckpt_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// volume returns a file system of its own, with room for so many bytes.
func volume(t *testing.T, size int) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		testenv.Unavailable(t, "mounting a small file system needs root: "+err.Error())
	}
	t.Cleanup(func() { must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func TestRoomForOneMoreThanIsKeptIsEnough(t *testing.T) {
	const cells, room = 12 << 14, 3*8*(12<<14) + 256<<10
	for name, cfg := range map[string]ckpt.Config{
		"in the directory":    {Dir: volume(t, room)},
		"behind a slow flush": {Dir: volume(t, room), Cache: volume(t, room), FlushEvery: 4, Rate: 16 * 8 * cells},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Other numbers of ranks leave retired files that nobody has a use for.
			for _, ranks := range []int{4, 1, 3} {
				runJob(t, cfg, ranks, func(r *rank) {
					b := blockOf(r.me, []int{cells}, []int{ranks}, 0)
					block := make([]int, b.Size[0])
					must(r.ProtectBlock("cells", &block, b))
					get(r.Restore(r.ctx))
					for range 7 {
						block[0]++
						r.save()
					}
				})
			}
		})
	}
}
