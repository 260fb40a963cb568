package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

const driftingFile = "drifting"

// driftingState returns a rank's files in a checkpoint. The first has eight blocks and a bit, of
// which every other can be compressed, and each checkpoint changes one. The second grows.
func driftingState(id uint64, rank int) [][]byte {
	field := make([]byte, 8*testBlock+rank)
	random := rand.NewChaCha8([32]byte{byte(rank)})
	for i := 0; i < 8; i += 2 {
		_, _ = random.Read(field[i*testBlock:][:testBlock])
	}
	for step := range int(id) {
		field[(step*3+rank)%8*testBlock+step%testBlock] += byte(1 + step)
	}
	return [][]byte{field, bytes.Repeat([]byte("step\n"), int(id))}
}

// inFront is the budget of a save that is not in the background.
const inFront = -1

// drift saves the next drifting state. With a budget, it spoils that state while the copy is committed.
func (p proc) drift(budget int) error {
	if p.base == Unrelated { // as if it had restored
		p.Follow(p.lastID)
	}
	var w *Writer
	if budget == inFront {
		w = p.Begin()
	} else {
		w = p.BeginCopy(budget)
	}
	files := driftingState(w.ID(), p.rank())
	_ = w.Put(driftingFile, nil, files[0][:100], files[0][100:]) // Commit reports every error
	if log, err := w.Create("log", nil); err == nil {
		for line := range bytes.Lines(files[1]) {
			_, _ = log.Write(line)
		}
	}
	done := make(chan error)
	go func() { done <- w.Commit(p.ctx) }()
	if budget != inFront {
		clear(files[0])
		clear(files[1])
	}
	return <-done
}

func drifting(count int) func(proc) error {
	return func(p proc) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = p.drift(inFront)
		}
		return err
	}
}

// checkDrifting reads a rank's files in pieces that do not fall on the blocks.
func checkDrifting(ctx context.Context, c *Checkpoint, rank int) error {
	for i, name := range []string{driftingFile, "log"} {
		f, err := c.Open(ctx, rank, name)
		if err != nil {
			return err
		}
		var got bytes.Buffer
		if _, err := io.CopyBuffer(struct{ io.Writer }{&got}, io.NewSectionReader(f, 0, f.Size), make([]byte, 2*testBlock+37)); err != nil {
			return err
		}
		if !bytes.Equal(got.Bytes(), driftingState(c.ID, rank)[i]) {
			return fmt.Errorf("WRONG DATA in %s of rank %d in checkpoint %d", name, rank, c.ID)
		}
	}
	return nil
}

func incrementalJob(t *testing.T, nodes string, scheme Scheme) job {
	j := newJob(t, nodes, scheme)
	j.cfg.Incremental, j.cfg.Compress = true, true
	return j
}

// bases returns the bases of each checkpoint that there is.
func (j job) bases() map[uint64][]uint64 {
	j.t.Helper()
	summaries, err := j.archive().List(j.t.Context())
	if err != nil {
		j.t.Fatal(err)
	}
	bases := make(map[uint64][]uint64)
	for _, s := range summaries {
		bases[s.ID] = s.Bases
	}
	return bases
}

func (j job) sound() {
	j.t.Helper()
	verdicts, err := j.archive().Verify(j.t.Context(), All)
	if err != nil || slices.ContainsFunc(verdicts, func(v Verdict) bool { return !v.Sound() }) {
		j.t.Fatalf("%+v, %v", verdicts, err)
	}
}

// written returns how many bytes each of some saves writes, parity and manifests included.
func (j job) written(saves int, state []byte, change func(save int, state []byte)) []int64 {
	var sizes []int64
	j.run(func(p proc) (err error) {
		state := bytes.Clone(state)
		for i := 0; i < saves && err == nil; i++ {
			change(i, state)
			w := p.Begin()
			err = errors.Join(w.Put("state", nil, state), w.Commit(p.ctx))
			if p.rank() == 0 {
				sizes = append(sizes, 0)
				for _, path := range j.fs.lockedFiles() {
					if strings.Contains(path, fmt.Sprintf("ckpt-%08d", w.ID())) {
						sizes[i] += j.fs.lockedSize(path)
					}
				}
			}
		}
		return err
	})
	return sizes
}

func (m *memFS) lockedFiles() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.files("/")
}

func (m *memFS) lockedSize(path string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return int64(len(m.find(path).data))
}

func TestAnIncrementWritesLittleMoreThanWhatHasChanged(t *testing.T) {
	const blocks = 2000
	state := make([]byte, blocks*testBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(state)
	for _, scheme := range []Scheme{"", Partner, ReedSolomon} {
		j := newJob(t, "abc", scheme)
		j.cfg.Incremental = true
		sizes := j.written(4, state, func(save int, state []byte) {
			for block := save; block < blocks; block += 100 {
				state[block*testBlock+save]++
			}
		})
		if slices.Max(sizes[1:]) > sizes[0]/20 {
			t.Errorf("%q: with a hundredth changed, the saves wrote %v bytes", scheme, sizes)
		}
	}
}

func TestCompressionShrinksWhatItCanAndGrowsNothing(t *testing.T) {
	noise := make([]byte, 200*testBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	size := func(compress bool, state []byte) int64 {
		j := newJob(t, "a", "")
		j.cfg.Compress = compress
		return j.written(1, state, func(int, []byte) {})[0]
	}
	if plain, zeros, noisy := size(false, noise), size(true, make([]byte, len(noise))), size(true, noise); zeros > plain/2 || noisy > plain+16 {
		t.Errorf("%d bytes as they are, %d for zeros and %d for noise", plain, zeros, noisy)
	}
}

func TestAChainIsBoundedInLengthAndInSize(t *testing.T) {
	const blocks = 100
	for changed, want := range map[int]int{0: format.MaxBases, 1: format.MaxBases, 10: 9, 30: 2, blocks: 1} {
		j := newJob(t, "a", "")
		j.cfg.Incremental, j.cfg.Keep = true, 100
		j.written(format.MaxBases+3, make([]byte, blocks*testBlock+1), func(_ int, state []byte) {
			for block := range changed {
				state[block*testBlock]++
			}
		})
		longest, increments := 0, 0
		for _, bases := range j.bases() {
			longest, increments = max(longest, len(bases)), increments+min(len(bases), 1)
		}
		if longest != want || changed == blocks && increments != 1 {
			t.Errorf("with %d%% changed there are %d increments, with up to %d bases; want up to %d", changed, increments, longest, want)
		}
	}
}

func TestRetentionKeepsTheBasesAndASecondFullCheckpoint(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := incrementalJob(t, "ab", scheme)
		j.run(drifting(3))
		equal(t, "the bases of 3", j.bases()[3], 2, 1)
		j.run(then(restoring(3), drifting(3)))
		equal(t, "kept", j.kept(scheme == ""), 6, 5, 4, 1)
		j.sound()

		// The newest full checkpoint is lost, and with it all that were counted as kept.
		lost := j.fork()
		for _, path := range lost.fs.files("/") {
			if strings.Contains(path, "ckpt-00000004") && strings.Contains(path, "rank-") {
				lost.fs.erase(path)
			}
		}
		lost.expect(1)
		lost.logged("builds on checkpoint 4")

		j.cfg.Keep = 1
		j.run(then(restoring(6), drifting(2)))
		equal(t, "kept", j.kept(scheme == ""), 8, 7)
	}
}

func TestWhatIsPinnedOrSetAsideKeepsItsBases(t *testing.T) {
	for _, scheme := range []Scheme{"", XOR} {
		j := incrementalJob(t, "ab", scheme)
		j.cfg.Keep, j.cfg.KeepEvery = 1, 6
		j.run(drifting(3))
		aside := j.fork()
		if err := j.archive().Pin(t.Context(), 2); err != nil {
			t.Fatal(err)
		}
		j.run(then(restoring(3), drifting(4)))
		equal(t, "the bases of one that stays for good", j.bases()[6])
		j.run(then(restoring(7), drifting(1)))
		j.lose("ab").run(restoringID(2))

		// The job ignores its checkpoints, and later goes on from the second after all.
		aside.run(func(p proc) error { return p.saveAsItIs() })
		aside.run(then(restoringID(2), drifting(1)))
		aside.run(then(restoring(5), drifting(2)))
		aside.sound()
	}
}

func TestAnIncrementIsAsSafeAsItsLevelPromises(t *testing.T) {
	j := incrementalJob(t, "abc", Single)
	j.cfg.Levels = []Level{{Every: 3, Scheme: XOR}}
	j.run(drifting(4))
	if bases := j.bases(); len(bases[3]) > 0 || !slices.Equal(bases[4], []uint64{3}) {
		t.Errorf("the bases are %v", bases)
	}
	j.lose("b").expect(3)
}

func TestAChainIsRestoredFromWhateverIsLeft(t *testing.T) {
	start := incrementalJob(t, "abcc", ReedSolomon)
	start.cfg.FlushEvery = 2
	start.run(drifting(5))
	equal(t, "flushed", start.kept(true), 5, 4, 3, 2, 1)
	for _, j := range []job{start.fork().lose("ab"), start.fork().lose("abc"), start.fork().on("cba"), start.fork().lose("a").on("xbc")} {
		j.expect(5)
		j.run(restoringID(2))
		j.run(then(restoring(5), drifting(2)))
		j.expect(7)
	}
}

func TestAFlushCopiesEachCheckpointOfAChainOnce(t *testing.T) {
	j := incrementalJob(t, "ab", XOR)
	j.cfg.FlushEvery, j.cfg.Keep = 2, 1
	containers := 0
	j.fs.before = func(op, path string) error {
		if op == "mkdir" && strings.HasPrefix(path, "/dir/ckpt-") && j.fs.find(path) == nil {
			containers++
		}
		return nil
	}
	j.run(drifting(5))
	if containers != 5 {
		t.Errorf("%d copies were made of 5 checkpoints", containers)
	}
	j.lose("ab").expect(5)
}

func TestTheToolsTakeAChainAsAWhole(t *testing.T) {
	start := incrementalJob(t, "abc", XOR)
	start.run(drifting(4))

	j := start.fork()
	j.flip(j.find("ckpt-00000001", "rank-1.data"), 300)
	j.fs.erase(j.find("ckpt-00000002", "rank-0.data"))
	if verdicts, err := j.archive().Verify(t.Context(), 4); err != nil || len(verdicts) != 4 || verdicts[2].Sound() || verdicts[3].Sound() {
		t.Errorf("verifying the increment gave %+v, %v", verdicts, err)
	}
	if _, err := j.archive().Repair(t.Context(), 4); err != nil {
		t.Fatal(err)
	}
	j.sound()

	j = start.fork().lose("b")
	if got, err := j.archive().Scavenge(t.Context()); err != nil || got.ID != 4 || !slices.Equal(got.Rebuilt, []int{1}) {
		t.Errorf("scavenging gave %+v, %v", got, err)
	}
	j.lose("ac").expect(4)

	j = start.fork()
	j.run(then(restoring(4), drifting(2)))
	if _, err := j.archive().Prune(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	equal(t, "left by pruning", j.kept(false), 6, 5)

	j = start.fork()
	for _, node := range "abc" {
		j.fs.erase(strings.TrimSuffix(j.find("/cache/"+string(node), "ckpt-00000002", "manifest"), "/manifest"))
	}
	if verdicts, _ := j.archive().Verify(t.Context(), 4); len(verdicts) == 0 || !strings.Contains(verdicts[0].Unusable, "checkpoint 2") {
		t.Errorf("without a base, verifying gave %+v", verdicts)
	}
	j.expect(1)
}

func TestASaveNoticesThatItsBaseIsGone(t *testing.T) {
	for _, budget := range []int{inFront, 1 << 20} {
		j := incrementalJob(t, "ab", XOR)
		j.run(func(p proc) error {
			if err := drifting(2)(p); err != nil {
				return err
			}
			if p.rank() == 1 {
				j.fs.mu.Lock()
				j.fs.erase(j.find("ckpt-00000001", "rank-1.data"))
				j.fs.mu.Unlock()
			}
			err := p.drift(budget)
			if budget == inFront && !WorthAnotherTry(err) {
				return fmt.Errorf("the save gave %w", err)
			} else if budget == inFront {
				err = p.drift(budget)
			}
			return err
		})
		equal(t, "the bases of the next", j.bases()[3])
		j.lose("a").expect(3)
	}
}

func TestACopyThatRunsOutOfSpaceIsTriedAgainOnlyIfAllOfItIsThere(t *testing.T) {
	for budget, want := range map[int]uint64{1 << 20: 2, 3 * testBlock: 1} {
		j := newJob(t, "ab", XOR)
		j.run(drifting(1))
		var full atomic.Bool
		j.fs.before = func(op, path string) error {
			if op == "sync" && strings.Contains(path, "rank-") && !full.Swap(true) {
				return syscall.ENOSPC
			}
			return nil
		}
		if err := errors.Join(j.try(func(p proc) error { return p.drift(budget) })...); (err == nil) != (want == 2) {
			t.Errorf("with a budget of %d, the save gave %v", budget, err)
		}
		j.expect(want)
	}
}

// The second run starts a new chain, so the saves also evict one.
func TestACrashInAnyKindOfSaveLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	for name, c := range map[string]struct {
		incremental, compress bool
		budget                int
		scheme                Scheme
		flush                 int
	}{
		"background":              {false, false, 1 << 20, XOR, Never},
		"background, over budget": {false, false, 3*testBlock + 5, "", Never},
		"incremental":             {true, false, inFront, "", Never},
		"compressed":              {false, true, inFront, XOR, Never},
		"all, with flushes":       {true, true, 5 * testBlock, XOR, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, "ab", c.scheme)
			j.cfg.Keep, j.cfg.FlushEvery, j.cfg.Incremental, j.cfg.Compress = 1, c.flush, c.incremental, c.compress
			j.run(drifting(2))
			promised := atomic.NewUint64(2)
			all := wrecks(j.fs, promised.Load, func() {
				j.run(func(p proc) (err error) {
					for id := uint64(3); id <= 4 && err == nil; id++ {
						err = p.drift(c.budget)
						promised.CompareAndSwap(id-1, id)
					}
					return err
				})
			})
			j.cfg.FlushEvery = Never
			j.each(all, func(i int, after job, promised uint64) {
				if c.flush != Never {
					after.fork().lose("ab").expect(2, 3, 4)
				}
				after.lose("ab"[i%2:][:c.scheme.losses()]).expect(promised, promised+1)
			})
		})
	}
}

func TestACrashInTheRecoveryOfAChainLosesNothing(t *testing.T) {
	t.Parallel()
	j := incrementalJob(t, "abc", XOR)
	j.cfg.Keep = 1
	j.run(drifting(2))
	j = j.lose("a").on("cxb")
	all := wrecks(j.fs, func() uint64 { return 2 }, func() { j.expect(2) })
	j.each(all, func(_ int, after job, id uint64) { after.expect(id) })
}
