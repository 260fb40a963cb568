package contents_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/contents"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// saved returns the checkpoint of a job of two ranks, and its first variable.
func saved(t *testing.T, protect func(m *ckpt.Manager, rank int) error) (*store.Checkpoint, *contents.Variable) {
	t.Helper()
	dir := t.TempDir()
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: dir})
		if err != nil {
			return err
		}
		return errors.Join(protect(m, world.Rank()), m.Save(ctx), m.Close(ctx))
	}, mpitest.Options(mpi.WithLogLevel(slog.LevelError)))
	c, err := store.Archive{Dir: dir}.Open(t.Context(), store.Newest)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close(t.Context()) })
	var catalog contents.Catalog
	for rank := range 2 {
		items, err := ckpt.InternalItems(t.Context(), c, rank)
		if err != nil {
			t.Fatal(err)
		}
		catalog.Add(items)
	}
	return c, catalog.Variables[0]
}

type cell struct {
	Kind  int8
	Parts [2]struct {
		N    int32
		Last bool
	}
}

func TestBlocksArePutTogetherInChunksOfAnySize(t *testing.T) {
	want := make([]cell, 2*3*4)
	for i := range want {
		want[i].Kind, want[i].Parts[1].N = int8(i), int32(-i)
	}
	c, v := saved(t, func(m *ckpt.Manager, rank int) error {
		cells := make([]cell, 2*5*4)
		for i := range layout.Bytes(cells) {
			layout.Bytes(cells)[i] = 0xee // it stays in the ghost cells and the padding
		}
		for i := range 2 * 3 * 2 {
			to, from := &cells[(i/6*5+1+i/2%3)*4+1+i%2], want[i/2*4+2*rank+i%2]
			to.Kind = from.Kind
			for p := range to.Parts {
				to.Parts[p].N, to.Parts[p].Last = from.Parts[p].N, false
			}
		}
		return m.ProtectBlock("cells", &cells, ckpt.Block{Global: []int{2, 3, 4}, Offset: []int{0, 0, 2 * rank}, Size: []int{2, 3, 2}, Ghost: []int{0, 1, 1}})
	})
	for _, chunk := range []int{1, 7, 20, 33, 100, 1000} {
		var got bytes.Buffer
		if err := contents.WriteArray(v, t.Context(), c, &got, chunk); err != nil || !bytes.HasSuffix(got.Bytes(), layout.Bytes(want)) {
			t.Errorf("in chunks of %d: got %q, %v", chunk, &got, err)
		}
	}

	v.Items[1].Block.Offset[2] = 1
	if err := v.Export(t.Context(), c, io.Discard); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("blocks that overlap gave %v", err)
	}
	v.Items = v.Items[:1]
	if err := v.Export(t.Context(), c, io.Discard); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("a missing block gave %v", err)
	}
}

func TestAnArrayTakesTheMemoryOfAFewChunks(t *testing.T) {
	c, v := saved(t, func(m *ckpt.Manager, rank int) error {
		return m.ProtectBlock("cells", new(make([]float64, 1<<20)), ckpt.Block{Global: []int{1024, 2048}, Offset: []int{0, 1024 * rank}, Size: []int{1024, 1024}})
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := contents.WriteArray(v, t.Context(), c, io.Discard, 1<<20)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 8<<20 {
		t.Errorf("16 MiB took %d bytes, with %v", used, err)
	}
}

func TestWithoutASpellingNumbersAreKnownByTheirSignature(t *testing.T) {
	for want, l := range map[string]*layout.Type{
		"uint8": layout.Of[byte](), "[3]uint8": layout.Of[[3]byte](), "complex64": layout.Of[complex64](),
		"[2]float64": layout.Of[struct{ X, Y float64 }](), "unknown, of 20 bytes": layout.Of[cell](),
	} {
		if got := (contents.Form{Kind: contents.Slice, Signature: uint64(l.Signature), Size: int(l.Size)}).Type(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
