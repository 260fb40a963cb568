package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testBlock = 128

// A job is ranks on nodes, with the files that earlier runs have left.
type job struct {
	t     *testing.T
	fs    *memFS // nil for the host's
	nodes string // a letter for each rank
	cfg   Config
	tweak func(rank int, cfg *Config)
	log   *lockedBuffer
}

// newJob has no cache if it has no scheme.
func newJob(t *testing.T, nodes string, scheme Scheme) job {
	j := job{t: t, fs: newMemFS(), nodes: nodes, cfg: Config{Dir: "/dir", Scheme: scheme, FlushEvery: Never}, log: new(lockedBuffer)}
	if scheme != "" {
		j.cfg.Cache = "/cache"
	}
	return j
}

// on returns the job on other nodes, with the same files.
func (j job) on(nodes string) job { j.nodes = nodes; return j }

// fork returns the job with a copy of its files.
func (j job) fork() job { return j.with(j.fs.after(kill)) }

func (j job) with(fs *memFS) job { j.fs, j.log = fs, new(lockedBuffer); return j }

// lose erases the caches of some nodes, and puts fresh nodes in their places.
func (j job) lose(nodes string) job {
	for _, node := range nodes {
		j.fs.erase("/cache/"+string(node), "/ssd/"+string(node))
		j.nodes = strings.ReplaceAll(j.nodes, string(node), strings.ToUpper(string(node)))
	}
	return j
}

func (j job) medium() medium {
	if j.fs == nil {
		return medium{}
	}
	return medium{j.fs, testBlock, 4 * testBlock}
}

func (j job) archive() Archive {
	a := Archive{Dir: j.cfg.Dir, medium: j.medium()}
	if j.cfg.Cache != "" {
		a.Caches = []string{j.cfg.Cache}
	}
	return a
}

// A proc is a rank with its store open.
type proc struct {
	*Store
	ctx context.Context
}

// try runs f on every rank between Open and Close, and returns each rank's errors.
func (j job) try(f func(proc) error) []error {
	ctx, cancel := context.WithTimeout(j.t.Context(), time.Minute)
	defer cancel()
	var (
		post = newPost(len(j.nodes))
		errs = make([]error, len(j.nodes))
		wg   sync.WaitGroup
	)
	for rank, node := range j.nodes {
		cfg := j.cfg
		cfg.Node, cfg.medium, cfg.Logger = string(node), j.medium(), slog.New(slog.NewTextHandler(j.log, nil))
		if j.tweak != nil {
			j.tweak(rank, &cfg)
		}
		wg.Go(func() {
			s, err := Open(ctx, member{post, rank}, cfg)
			if err == nil {
				err = errors.Join(f(proc{s, ctx}), s.Close(ctx))
				if again := s.Close(ctx); again != nil {
					j.t.Errorf("a second Close: %v", again)
				}
			}
			errs[rank] = err
		})
	}
	wg.Wait()
	if ctx.Err() != nil {
		j.t.Fatalf("the job hung: %v", errs)
	}
	return errs
}

func (j job) run(f func(proc) error) {
	j.t.Helper()
	if err := errors.Join(j.try(f)...); err != nil {
		j.t.Fatalf("on nodes %s: %v\n%s", j.nodes, err, j.log)
	}
	if j.fs != nil && j.fs.open != 0 {
		j.t.Fatalf("%d files were left open", j.fs.open)
	}
}

// fails expects f to fail on every rank with a kind of error that says some words.
func (j job) fails(f func(proc) error, kind error, words ...string) {
	j.t.Helper()
	for rank, err := range j.try(f) {
		if !errors.Is(err, kind) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
			j.t.Fatalf("rank %d got %v; want %v, saying %q", rank, err, kind, words)
		}
	}
}

// save runs the job for so many checkpoints.
func (j job) save(count int) job {
	j.t.Helper()
	j.run(saving(count))
	return j
}

func saving(count int) func(proc) error {
	return func(p proc) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = p.save()
		}
		return err
	}
}

// expect runs the job, which must restore one of some checkpoints, or with 0 none.
func (j job) expect(ids ...uint64) {
	j.t.Helper()
	j.run(restoring(ids...))
}

func restoring(ids ...uint64) func(proc) error {
	return func(p proc) error {
		id, err := p.restore()
		if errors.Is(err, ErrNoCheckpoint) {
			err = nil
		}
		if err == nil && !slices.Contains(ids, id) {
			err = fmt.Errorf("restored checkpoint %d, not one of %v", id, ids)
		}
		return err
	}
}

// stateOf returns the files of a rank in a checkpoint: odd in size, and uneven
// from rank to rank. Every third rank has none.
func stateOf(id uint64, rank int) (files [][]byte) {
	random := rand.NewChaCha8([32]byte{byte(id), byte(rank)})
	for range (rank + 2) % 3 * 2 {
		data := make([]byte, random.Uint64()%(3*testBlock))
		_, _ = random.Read(data)
		files = append(files, data)
	}
	return files
}

func fileName(i int) string { return fmt.Sprintf("../\x00é/%d", i) }

// save writes odd files as streams, by turns, and even ones as slices.
func (p proc) save() error {
	if p.base == Unrelated { // as if it had restored
		p.Follow(p.lastID)
	}
	return p.saveAsItIs()
}

func (p proc) saveAsItIs() error {
	w := p.Begin()
	var rest []func()
	for i, data := range stateOf(w.ID(), p.rank()) {
		meta, head, tail := []byte{byte(i)}, data[:len(data)/3], data[len(data)/3:]
		if i%2 == 0 {
			_ = w.Put(fileName(i), meta, head, nil, tail) // Commit reports every error
		} else if stream, err := w.Create(fileName(i), meta); err == nil {
			_, _ = stream.Write(head)
			rest = append(rest, func() { _, _ = stream.Write(tail) })
		}
	}
	for _, write := range rest {
		write()
	}
	return w.Commit(p.ctx)
}

// restore checks this rank's share of the files, and another rank's.
func (p proc) restore() (uint64, error) {
	c, err := p.Restore(p.ctx)
	if err != nil {
		return 0, err
	}
	for _, rank := range append(dealt(c.Ranks, p.rank(), p.front.Size()), (p.rank()+1)%c.Ranks) {
		err = errors.Join(err, checkFiles(p.ctx, c, rank))
	}
	return c.ID, errors.Join(err, c.Close(p.ctx))
}

func checkFiles(ctx context.Context, c *Checkpoint, rank int) error {
	want := stateOf(c.ID, rank)
	infos, err := c.Files(ctx, rank)
	if len(infos) > 0 && infos[0].Name == driftingFile {
		return checkDrifting(ctx, c, rank)
	}
	if err != nil || len(infos) != len(want) {
		return errors.Join(err, fmt.Errorf("rank %d has %d files, not %d", rank, len(infos), len(want)))
	}
	for i, info := range infos {
		f, err := c.Open(ctx, rank, fileName(i))
		if err != nil {
			return err
		}
		got, err := io.ReadAll(io.NewSectionReader(f, 0, info.Size))
		if err != nil {
			return err
		} else if !bytes.Equal(got, want[i]) || info.Name != fileName(i) || !bytes.Equal(info.Meta, []byte{byte(i)}) {
			return fmt.Errorf("WRONG DATA in file %d of rank %d in checkpoint %d", i, rank, c.ID)
		}
	}
	return nil
}

// kept returns the IDs of the copies in the durable directory, or in the caches.
func (j job) kept(durable bool) (ids []uint64) {
	j.t.Helper()
	a := j.archive()
	if j.fs != nil && j.fs.find("/ssd") != nil {
		a.Caches = append(a.Caches, "/ssd")
	}
	summaries, err := a.List(j.t.Context())
	if err != nil {
		j.t.Fatal(err)
	}
	for _, s := range summaries {
		for _, c := range s.Copies {
			if c.Durable == durable {
				ids = append(ids, s.ID)
			}
		}
	}
	return ids
}

// find returns the first file whose path holds all of some words.
func (j job) find(words ...string) string {
	j.t.Helper()
	for _, path := range j.fs.files("/") {
		if !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(path, w) }) {
			return path
		}
	}
	j.t.Fatalf("no file matches %q among %q", words, j.fs.files("/"))
	return ""
}

// flip flips a bit at an offset, which wraps round, in a file.
func (j job) flip(path string, offset int) {
	data := j.fs.find(path).data
	data[(offset%len(data)+len(data))%len(data)] ^= 1 << (offset & 7)
}

func (j job) logged(words string) {
	j.t.Helper()
	if !strings.Contains(j.log.String(), words) {
		j.t.Errorf("the log does not say %q:\n%s", words, j.log)
	}
}

func equal[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
