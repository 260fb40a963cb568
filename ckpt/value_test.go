package ckpt_test

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// bulkSize is the memory that each of the bulky values holds.
const bulkSize = 8 << 20

type bulky[T any] struct {
	Name string
	Data T
}

func rowsOf(seed, length int) (rows [][]int32) {
	for i := range bulkSize / 4 / length {
		rows = append(rows, series(seed+i, length))
	}
	return rows
}

// allocated returns the bytes that the process allocates during f.
func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// staysInPlace saves one value that fill makes, and restores it into another and into an empty one.
func staysInPlace[T any](t *testing.T, name string, fill func(seed int, data *T)) {
	t.Run(name, func(t *testing.T) {
		cfg := ckpt.Config{Dir: t.TempDir()}
		saved, full, empty := new(bulky[T]), new(bulky[T]), new(bulky[T])
		fill(1, &saved.Data)
		fill(2, &full.Data)
		check := func(what string, v *bulky[T], most int, do func(*rank)) {
			runJob(t, cfg, 1, func(r *rank) {
				must(r.ProtectShared("value", v))
				if n := allocated(func() { do(r) }); n > most {
					t.Errorf("%s allocated %d bytes for a value of %d", what, n, bulkSize)
				}
			})
			if v != saved && digestOf(saved) != digestOf(v) {
				t.Errorf("%s gave another value", what)
			}
		}
		check("Save", saved, bulkSize/2, (*rank).save)
		check("Restore", full, bulkSize/2, (*rank).restore)
		if name != "views" { // which come back as two copies
			check("Restore into an empty value", empty, bulkSize*3/2, (*rank).restore)
		}
	})
}

func digestOf(v any) uint32 { return get(value.Sum(reflect.ValueOf(v).Elem(), nil)) }

// It is not parallel, since it counts what the whole process allocates.
func TestAValueIsSavedAndRestoredWhereItLies(t *testing.T) {
	staysInPlace(t, "slice", func(seed int, data *[]int32) { *data = series(seed, bulkSize/4) })
	staysInPlace(t, "short rows", func(seed int, data *[][]int32) { *data = rowsOf(seed, 128) })
	staysInPlace(t, "map of interfaces", func(seed int, data *map[[2]int]any) {
		*data = make(map[[2]int]any)
		for i, row := range rowsOf(seed, 1<<16) {
			(*data)[[2]int{i, -i}] = row
		}
	})
	type paddedArray struct {
		Flag bool
		Grid [bulkSize / 4]int32
	}
	staysInPlace(t, "padded array", func(seed int, data *paddedArray) { copy(data.Grid[:], series(seed, len(data.Grid))) })
	type matrix struct {
		Rows [][]int32
		Flat []int32
	}
	staysInPlace(t, "views", func(seed int, data *matrix) {
		data.Flat = series(seed, bulkSize/4)
		data.Rows = slices.Collect(slices.Chunk(data.Flat, 4096))
	})
}

func TestValuesAreRebuiltFromParity(t *testing.T) {
	cfg := fresh(t)
	cfg.Cache, cfg.Scheme, cfg.FlushEvery = t.TempDir(), store.XOR, store.Never
	// The store borrows the long rows, and is given the short ones as they are encoded.
	valuesOf := func(rank int) (values [2][][]int32) {
		for i := range 5000 {
			values[0] = append(values[0], series(rank+i, 60))
		}
		values[1] = [][]int32{series(rank, 100_000), series(rank+1, 300), series(rank+2, 70_001)}
		return values
	}
	run := func(body func(r *rank, values *[2][][]int32)) {
		_, err := sim.Run(sim.Config{Seed: 1, Ranks: 3, Nodes: 3, Calm: true}, func(ctx context.Context, s *sim.Rank) error {
			r := &rank{Manager: get(ckpt.Open(ctx, s.World, cfg)), ctx: ctx, me: s.Number()}
			var values [2][][]int32
			must(r.Protect("short", &values[0]), r.Protect("long", &values[1]))
			body(r, &values)
			return r.Close(ctx)
		})
		must(err)
	}
	run(func(r *rank, values *[2][][]int32) {
		*values = valuesOf(r.me)
		r.save()
	})
	cached := get(filepath.Glob(filepath.Join(cfg.Cache, "*", "job-*", "ckpt-*", "rank-1.data")))
	equal("the cached parts of rank 1", 1, len(cached))
	must(os.Remove(cached[0]))
	run(func(r *rank, values *[2][][]int32) {
		r.restore()
		equal("the values' being as they were", true, reflect.DeepEqual(*values, valuesOf(r.me)))
	})
}

func TestSharedValuesAreComparedWhole(t *testing.T) {
	runJob(t, fresh(t), 2, func(r *rank) {
		v := bulky[[]int32]{Data: series(1, 100_000)}
		must(r.ProtectShared("value", &v), r.Save(r.ctx))
		v.Data[len(v.Data)-1] += int32(r.me)
		fails(r.Save(r.ctx), mpi.ErrInvalid, "is not the same")
	})
}
