package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/storelink"
	"github.com/railyard-mpi/railyard/mpi"
)

// Direct stands among the schemes of a StoreConfig for having no cache.
const Direct store.Scheme = "direct"

// StoreMethod says how Store measures.
const StoreMethod = `Each round times a plain write and fsync of every rank's bytes to a new file, and
then a checkpoint of the same bytes, which retires the one before. The plain file
is deleted off the clock. Each rank is given a node and a cache of its own in the
store's configuration; the ranks still talk by shared memory unless --nodes parts
them. "direct" has no cache. "best" and "median" are multiples of the plain write.
"first" is a job's first checkpoint, which has no old files to write over. "x10" is
the time for the full size over that for a tenth of it.`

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
	CPU     float64      `json:"cpu_ratio"` // of the best processor times of all ranks together
	Scaling float64      `json:"scaling"`
	Extra   float64      `json:"extra_mib"` // the most that a rank's resident memory has grown so far
}

// StoreTable is the outcome of Store.
type StoreTable []StoreRow

func (t StoreTable) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "scheme\tplain\tsave\tbest\tmedian\tfirst\tcpu\tx10\textra memory")
	for _, r := range t {
		fmt.Fprintf(w, "%s\t%.3f s\t%.3f s\t%.2f\t%.2f\t%.2f\t%.2f\t%.1f\t%.0f MiB\n", r.Scheme, r.Plain, r.Save, r.Best, r.Median, r.First, r.CPU, r.Scaling, r.Extra)
	}
	_ = w.Flush() // a Builder does not fail
	return b.String()
}

// Store is collective. It times checkpoints against plain writes.
func Store(ctx context.Context, world *mpi.Comm, cfg StoreConfig) (table StoreTable, err error) {
	b := storeBench{StoreConfig: cfg, ctx: ctx, world: world, data: make([]byte, cfg.Size)}
	_, _ = rand.NewChaCha8([32]byte{byte(world.Rank())}).Read(b.data) // it does not fail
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

func (b *storeBench) row(scheme store.Scheme) (StoreRow, error) {
	_, _, small, err := b.alternate(scheme, b.data[:len(b.data)/10])
	if err != nil {
		return StoreRow{}, err
	}
	first, plain, save, err := b.alternate(scheme, b.data)
	if err != nil {
		return StoreRow{}, err
	}
	peak, err := peakResident()
	extra := []float64{peak - b.resident}
	if err = errors.Join(err, mpi.Allreduce(b.ctx, b.world, extra, extra, mpi.Max[float64])); err != nil {
		return StoreRow{}, err
	}
	r := StoreRow{Scheme: scheme, Plain: slices.Min(plain.wall), Save: slices.Min(save.wall), Extra: extra[0]}
	r.Best, r.Median, r.First = r.Save/r.Plain, median(save.wall)/median(plain.wall), first.wall[0]/median(plain.wall)
	r.CPU, r.Scaling = slices.Min(save.cpu)/max(slices.Min(plain.cpu), 1e-6), r.Save/slices.Min(small.wall)
	return r, nil
}

// alternate times two checkpoints that fill the cache, and then the rounds.
func (b *storeBench) alternate(scheme store.Scheme, data []byte) (first, plain, save series, err error) {
	root, node := filepath.Join(b.Dir, "job"), fmt.Sprint("node", b.world.Rank())
	cfg := store.Config{Dir: filepath.Join(root, "durable"), Node: node, Keep: 1, FlushEvery: store.Never}
	if scheme != Direct {
		cfg.Cache, cfg.Scheme = filepath.Join(root, "cache"), scheme
	}
	own, err := b.world.Dup(b.ctx)
	if err != nil {
		return first, plain, save, err
	}
	s, err := store.Open(b.ctx, storelink.Group(own), cfg)
	if err != nil {
		return first, plain, save, err
	}
	checkpoint := func() error {
		w := s.Begin()
		return errors.Join(w.Put("data", nil, data), w.Commit(b.ctx))
	}
	path := filepath.Join(root, node)
	for round := -2; round < b.Rounds && err == nil; round++ {
		if round < 0 {
			err = b.time(&first, checkpoint)
		} else if err = errors.Join(b.time(&plain, func() error { return writePlain(path, data) }), os.Remove(path)); err == nil {
			err = b.time(&save, checkpoint)
		}
	}
	if err == nil {
		err = errors.Join(s.Close(b.ctx), own.Free())
	}
	if err == nil && b.world.Rank() == 0 {
		err = os.RemoveAll(root)
	}
	return first, plain, save, err
}

func writePlain(path string, data []byte) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}

// time adds to s how long the slowest rank takes over f, and the processor time of all.
func (b *storeBench) time(s *series, f func() error) error {
	if err := b.world.Barrier(b.ctx); err != nil {
		return err
	}
	start, used := time.Now(), cpuTime()
	failure := f()
	cpu := (cpuTime() - used).Seconds()
	text := ""
	if failure != nil {
		text = failure.Error()
	}
	type outcome struct {
		CPU     float64
		Failure string
	}
	all, err := mpi.AllgatherValues(b.ctx, b.world, outcome{cpu, text})
	s.wall, s.cpu = append(s.wall, time.Since(start).Seconds()), append(s.cpu, 0)
	for _, o := range all {
		s.cpu[len(s.cpu)-1] += o.CPU
		if o.Failure != "" {
			err = errors.New(o.Failure) // on rank 0 too, which has files to remove
		}
	}
	return err
}
