package store

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

// A sparseFS keeps the ranks' files as the writes that were not all zeros.
type sparseFS struct {
	*memFS
	written *sync.Map // by path, a map from offsets to bytes
	zeros   []byte
}

type sparseFile struct {
	disk.File
	writes map[int64][]byte
	zeros  []byte
}

func (s sparseFS) Open(path string, mode disk.Mode) (disk.File, error) {
	f, err := s.memFS.Open(path, mode)
	if err != nil || !strings.Contains(path, "rank-") {
		return f, err
	}
	writes, _ := s.written.LoadOrStore(path, map[int64][]byte{})
	return sparseFile{f, writes.(map[int64][]byte), s.zeros}, nil
}

func (sparseFile) Truncate(int64) error { return nil }

func (f sparseFile) WriteAt(p []byte, offset int64) (int, error) {
	if !bytes.Equal(p, f.zeros[:len(p)]) {
		f.writes[offset] = bytes.Clone(p)
	}
	return len(p), nil
}

// ReadAt relies on the store's reading blocks and tables whole.
func (f sparseFile) ReadAt(p []byte, offset int64) (int, error) {
	clear(p[copy(p, f.writes[offset]):])
	return len(p), nil
}

// sparse makes the job use blocks of the real size.
func (j job) sparse(zeros []byte) job {
	m := medium{}.orDefault()
	m.fs = sparseFS{j.fs, new(sync.Map), zeros}
	j.tweak = func(_ int, cfg *Config) { cfg.medium = m }
	return j
}

func repeated(piece []byte, count int) (pieces [][]byte) {
	for range count {
		pieces = append(pieces, piece)
	}
	return pieces
}

func TestAFileOverFourGiB(t *testing.T) {
	t.Parallel()
	zeros := make([]byte, 256<<10)
	newJob(t, "a", "").sparse(zeros).run(func(p proc) error {
		w := p.Begin()
		if err := errors.Join(w.Put("big", nil, append(repeated(zeros, 1<<14+1), []byte("the end"))...), w.Commit(p.ctx)); err != nil {
			return err
		}
		c, err := p.Restore(p.ctx)
		if err != nil {
			return err
		}
		f, err := c.Open(p.ctx, 0, "big")
		if err != nil {
			return err
		}
		got := make([]byte, 8)
		if _, err := f.ReadAt(got, f.Size-8); err != nil || string(got) != "\x00the end" || f.Size != 4<<30+256<<10+7 {
			return errors.Join(err, fmt.Errorf("it has %d bytes, and ends with %q", f.Size, got))
		}
		return nil
	})
}

// It counts the allocations of the whole process, so it runs alone.
func TestSavingAndRebuildingAllocateLittle(t *testing.T) {
	const perRank, allowed = 64 << 20, 24 << 20
	zeros := make([]byte, 256<<10)
	j := newJob(t, "abcd", ReedSolomon).sparse(zeros)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	j.run(func(p proc) error {
		w := p.Begin()
		return errors.Join(w.Put("state", nil, repeated(zeros, perRank/len(zeros))...), w.Commit(p.ctx))
	})
	j.lose("ab").run(func(p proc) error { _, err := p.Restore(p.ctx); return err })
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 4*allowed {
		t.Errorf("each rank allocated %d bytes for %d of state", (after.TotalAlloc-before.TotalAlloc)/4, perRank)
	}
}
