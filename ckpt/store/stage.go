package store

import (
	"context"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/memory"
)

// A stage is the memory for the copies that a Writer of BeginCopy takes. It lies outside the
// heap, where it would double the garbage that the program may pile up. Its pages are taken
// as they are first used, and stay for the next save.
type stage struct {
	memory []byte
	used   int
}

// reset empties the stage, and gives it a size. If that fails it holds nothing.
func (s *stage) reset(size int) (err error) {
	s.used = 0
	if size == len(s.memory) {
		return nil
	}
	s.free()
	s.memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	memory.PreferHugePages(s.memory)
	return err
}

// copy returns a copy of as much of the start of p as there is room for.
func (s *stage) copy(p []byte) []byte {
	// Go cannot preempt a copy, so a long one would hold up the garbage collector.
	const longest = 16 << 20
	start := s.used
	for piece := range slices.Chunk(p[:min(len(p), len(s.memory)-start)], longest) {
		s.used += copy(s.memory[s.used:], piece)
	}
	return s.memory[start:s.used]
}

// touch takes the pages for the first size bytes, unless ctx ends first.
func (s *stage) touch(ctx context.Context, size int64) {
	const betweenLooks = 2 << 20 // at ctx
	page := os.Getpagesize()
	for piece := range slices.Chunk(s.memory[:max(0, min(size, int64(len(s.memory))))], betweenLooks) {
		for at := 0; at < len(piece); at += page {
			piece[at] = 0
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (s *stage) free() {
	if s.memory != nil {
		_ = unix.Munmap(s.memory) // it fails only for a range that is not mapped
	}
	*s = stage{}
}
