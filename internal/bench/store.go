package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/mpi"
)

// These stand among the schemes of a StoreConfig. StoreMethod says what they are.
const (
	Direct      store.Scheme = "direct"
	Incremental store.Scheme = "incremental"
	Compressed  store.Scheme = "compressed"
	Background  store.Scheme = "background"
)

// StoreRows returns the rows that Store is usually asked for.
func StoreRows() []store.Scheme {
	return []store.Scheme{Direct, store.Single, store.Partner, store.XOR, store.ReedSolomon, Incremental, Compressed, Background}
}

// StoreMethod says how Store measures.
const StoreMethod = `Each round times a plain write and fsync of every rank's bytes to a new file, and
then a checkpoint of the same bytes, which retires the one before. The plain file
is deleted off the clock. Each rank is given a node and a cache of its own in the
store's configuration; the ranks still talk by shared memory unless --nodes parts
them. "direct" has no cache. "incremental" is xor with a hundredth of the blocks
changed before each save, and "compressed" is xor for a smooth float32 field that
is half zeros. "background" is the pause in ckpt's Save with RAILYARD_CKPT_ASYNC,
and its plain is a copy of the bytes in memory.

"best" and "median" are multiples of the plain time. So is "first", a job's first
checkpoint, for which the store has got pages while the program computed. "cold"
is a first checkpoint that comes at once, with no time for that. "x10" is the time
for the full size over that for a tenth of it. "written" is the size of all the
files of the last checkpoint, as a share of the data.`

// A StoreConfig says what Store measures.
type StoreConfig struct {
	Dir     string // in which it makes, and removes, a directory of its own
	Size    int    // bytes for each rank
	Rounds  int
	Schemes []store.Scheme
}

// A StoreRow is the outcome for one scheme.
type StoreRow struct {
	Scheme  store.Scheme `json:"scheme"`
	Plain   float64      `json:"plain_seconds"` // the best
	Save    float64      `json:"save_seconds"`  // the best
	Best    float64      `json:"best_ratio"`
	Median  float64      `json:"median_ratio"`
	First   float64      `json:"first_ratio"`
	Cold    float64      `json:"cold_ratio"`
	Written float64      `json:"written_ratio"`
	CPU     float64      `json:"cpu_ratio"` // of the best processor times of all ranks together
	Scaling float64      `json:"scaling"`
	Extra   float64      `json:"extra_mib"` // the most that a rank's resident memory has grown so far
}

// StoreTable is the outcome of Store.
type StoreTable []StoreRow

func (t StoreTable) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "scheme\tplain\tsave\tbest\tmedian\tfirst\tcold\tcpu\tx10\twritten\textra memory")
	for _, r := range t {
		fmt.Fprintf(w, "%s\t%.3f s\t%.3f s\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.1f\t%.1f%%\t%.0f MiB\n",
			r.Scheme, r.Plain, r.Save, r.Best, r.Median, r.First, r.Cold, r.CPU, r.Scaling, 100*r.Written, r.Extra)
	}
	_ = w.Flush() // a Builder does not fail
	return b.String()
}

// Store is collective. It times checkpoints against plain writes.
func Store(ctx context.Context, world *mpi.Comm, cfg StoreConfig) (table StoreTable, err error) {
	b := storeBench{StoreConfig: cfg, ctx: ctx, world: world, data: make([]byte, cfg.Size)}
	fillFor(b.data, Direct, world.Rank()) // so that it counts as resident
	if world.Rank() == 0 {
		if b.Dir, err = os.MkdirTemp(cfg.Dir, "railyard-bench-"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(b.Dir)) }()
	}
	if b.Dir, err = mpi.BcastValue(ctx, world, b.Dir, 0); err != nil {
		return nil, err
	}
	if b.resident, err = peakResident(); err != nil {
		return nil, err
	}
	for _, scheme := range cfg.Schemes {
		row, err := b.row(scheme)
		if err != nil {
			return nil, err
		}
		table = append(table, row)
	}
	return table, nil
}

type storeBench struct {
	StoreConfig
	ctx      context.Context
	world    *mpi.Comm
	data     []byte
	resident float64 // before the first checkpoint
}

// A series is the seconds that each repetition took.
type series struct{ wall, cpu []float64 }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// A trial is the outcome for one size.
type trial struct {
	cold, first, plain, save series
	written                  int64 // known to rank 0
}

func (b *storeBench) row(scheme store.Scheme) (StoreRow, error) {
	fillFor(b.data, scheme, b.world.Rank())
	small, err := b.trial(scheme, b.data[:len(b.data)/10])
	if err != nil {
		return StoreRow{}, err
	}
	t, err := b.trial(scheme, b.data)
	if err != nil {
		return StoreRow{}, err
	}
	peak, err := peakResident()
	extra := []float64{peak - b.resident}
	if err = errors.Join(err, mpi.Allreduce(b.ctx, b.world, extra, extra, mpi.Max[float64])); err != nil {
		return StoreRow{}, err
	}
	r, usual := StoreRow{Scheme: scheme, Plain: slices.Min(t.plain.wall), Save: slices.Min(t.save.wall), Extra: extra[0]}, median(t.plain.wall)
	r.Best, r.Median, r.First, r.Cold = r.Save/r.Plain, median(t.save.wall)/usual, t.first.wall[0]/usual, t.cold.wall[0]/usual
	r.CPU, r.Scaling = slices.Min(t.save.cpu)/max(slices.Min(t.plain.cpu), 1e-6), r.Save/slices.Min(small.save.wall)
	r.Written = float64(t.written) / float64(len(b.data)*b.world.Size())
	return r, nil
}

// trial runs a job that saves at once. It then runs one that prepares for two checkpoints, which
// fill the cache, and goes on to the rounds.
func (b *storeBench) trial(scheme store.Scheme, data []byte) (t trial, err error) {
	root := filepath.Join(b.Dir, "job")
	err = b.job(scheme, root, data, func(s saver) error { return b.time(&t.cold, s, s.save) })
	if err != nil {
		return t, err
	}
	err = b.job(scheme, root, data, func(s saver) (err error) {
		for i := 0; i < 2 && err == nil; i++ {
			s.prepare()
			err = b.time(&t.first, s, s.save)
		}
		for i := 0; i < b.Rounds && err == nil; i++ {
			if err = b.time(&t.plain, s, s.rival); err == nil {
				err = b.time(&t.save, s, s.save)
			}
		}
		if err == nil && b.world.Rank() == 0 {
			t.written = sizeOfCheckpoint(root, 2+b.Rounds)
		}
		return err
	})
	return t, err
}

// job runs f between the opening and the closing of a saver, and removes its files.
func (b *storeBench) job(scheme store.Scheme, root string, data []byte, f func(saver) error) error {
	s, err := openSaver(b.ctx, b.world, scheme, root, data)
	if err == nil {
		err = f(s)
	}
	if err == nil {
		err = s.close()
	}
	if err == nil && b.world.Rank() == 0 {
		err = os.RemoveAll(root)
	}
	debug.FreeOSMemory() // or its garbage would count as the next job's memory
	return err
}

// sizeOfCheckpoint adds up the files of a checkpoint, in the directory and in the caches.
func sizeOfCheckpoint(root string, id int) (size int64) {
	for _, place := range []string{"durable", "cache/*/*"} {
		files, _ := fs.Glob(os.DirFS(root), fmt.Sprintf("%s/ckpt-%08d-*/*", place, id)) // the pattern is sound
		for _, file := range files {
			if info, err := os.Stat(filepath.Join(root, file)); err == nil {
				size += info.Size()
			}
		}
	}
	return size
}

// time adds to s how long the slowest rank takes over f, and the processor time of all.
func (b *storeBench) time(s *series, of saver, f func() error) error {
	if err := b.world.Barrier(b.ctx); err != nil {
		return err
	}
	start, used := time.Now(), cpuTime()
	failure := f()
	cpu := (cpuTime() - used).Seconds()
	if err := b.world.Barrier(b.ctx); err != nil {
		return err
	}
	wall := time.Since(start).Seconds()
	failure = errors.Join(failure, of.between())
	text := ""
	if failure != nil {
		text = failure.Error()
	}
	type outcome struct {
		CPU     float64
		Failure string
	}
	all, err := mpi.AllgatherValues(b.ctx, b.world, outcome{cpu, text})
	s.wall, s.cpu = append(s.wall, wall), append(s.cpu, 0)
	for _, o := range all {
		s.cpu[len(s.cpu)-1] += o.CPU
		if o.Failure != "" {
			err = errors.New(o.Failure) // on rank 0 too, which has files to remove
		}
	}
	return err
}
