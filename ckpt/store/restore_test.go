package store

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// subsets returns every choice of up to most of the nodes.
func subsets(nodes string, most int) (all []string) {
	distinct := slices.Compact(slices.Sorted(slices.Values([]byte(nodes))))
	for mask := range uint(1) << len(distinct) {
		var chosen []byte
		for i, node := range distinct {
			if mask>>i&1 == 1 {
				chosen = append(chosen, node)
			}
		}
		if bits.OnesCount(mask) <= most {
			all = append(all, string(chosen))
		}
	}
	return all
}

func TestEveryPromisedLossRestoresTheSameBytes(t *testing.T) {
	for _, scheme := range []Scheme{Single, Partner, XOR, ReedSolomon, "rs:3"} {
		for _, nodes := range []string{"ab", "abcde", "aabbccdd", "abcabca", "aaaaabcd"} {
			t.Run(string(scheme)+" on "+nodes, func(t *testing.T) {
				t.Parallel()
				j := newJob(t, nodes, scheme).save(1)
				promised := min(scheme.losses(), len(subsets(nodes, 1))-2)
				if list, err := j.archive().List(t.Context()); err != nil || list[0].Copies[0].Losses != promised {
					t.Fatalf("want a promise of %d losses: %+v, %v", promised, list, err)
				}
				for _, lost := range subsets(nodes, promised) {
					j.fork().lose(lost).expect(1)
				}
			})
		}
	}
}

func TestLossesBeyondTheSchemeNameTheRanks(t *testing.T) {
	for scheme, lost := range map[Scheme]string{Single: "b", Partner: "bc", XOR: "bc", ReedSolomon: "bcd"} {
		newJob(t, "abcd", scheme).save(2).lose(lost).fails(restoring(), ErrDamaged, "checkpoint 2", "checkpoint 1", "rank-", "is missing")
	}
	newJob(t, "abcdef", Single).save(1).lose("abcdf").fails(restoring(), ErrDamaged, "rank 0:", "rank 2:", "also ranks 3, 5")
	newJob(t, "ab", XOR).save(1).lose("ab").fails(restoring(), ErrDamaged, "ranks 0-1", "RAILYARD_CKPT_RESUME=never")
}

func TestSetsLoseIndependently(t *testing.T) {
	newJob(t, "abcdefghi", ReedSolomon).save(1).lose("abcd").expect(1) // two sets, by the default size
	j := newJob(t, "abcdef", XOR)
	j.cfg.SetSize = 3
	j.save(1).lose("ab").expect(1)
}

func TestSetsSpanRacks(t *testing.T) {
	j := newJob(t, "abcdef", XOR)
	j.tweak = func(rank int, cfg *Config) { cfg.Domain = fmt.Sprint("rack", rank/2) }
	j.save(1)
	for _, rack := range []string{"ab", "cd", "ef"} {
		j.fork().lose(rack).expect(1)
	}
}

func TestTooFewDomainsWeakenTheSchemeWithAWarning(t *testing.T) {
	newJob(t, "aab", ReedSolomon).save(1).logged("using=xor")
	newJob(t, "aa", Partner).save(1).logged("using=single")
	quiet := newJob(t, "aa", Single)
	quiet.cfg.Scheme = ""
	quiet.save(1)
	if quiet.log.String() != "" {
		t.Errorf("the default scheme drew a warning: %s", quiet.log)
	}
}

func TestANewLayoutIsProtectedAgain(t *testing.T) {
	start := newJob(t, "aabbcc", XOR).save(1)
	for _, nodes := range []string{"ccbbaa", "abcabc", "bbbccc", "bcdefg", "ddbbcc"} {
		j := start.fork()
		if !strings.Contains(nodes, "a") { // the first node is replaced
			j.lose("a")
		}
		j = j.on(nodes)
		j.expect(1)
		equal(t, "cached copies", j.kept(false), 1)
		for _, lost := range subsets(nodes, 1) { // a second restart, with no checkpoint between
			j.fork().lose(lost).expect(1)
		}
	}
}

func TestAnUnchangedLayoutIsNotWrittenTo(t *testing.T) {
	j := newJob(t, "aabc", ReedSolomon).save(2)
	j.fs.before = func(op, path string) error {
		if changes(op) && strings.Contains(path, "ckpt-") {
			t.Errorf("%s %s", op, path)
		}
		return nil
	}
	j.expect(2)
}

func TestAnotherNumberOfRanksReadsEveryFile(t *testing.T) {
	start := newJob(t, "aabbcc", XOR).save(1)
	for _, nodes := range []string{"bc", "cbxbcxbc"} {
		j := start.fork().lose("a").on(nodes)
		j.cfg.FlushEvery = 1
		j.expect(1)
		j.lose("bcx").on("z").expect(1) // from the flush at the close
	}
	newJob(t, "abc", "").save(1).on("ab").expect(1)
}

func TestTheCacheFallsBackOnTheDirectoryAndThenOnOlderCheckpoints(t *testing.T) {
	j := newJob(t, "abc", XOR)
	j.run(func(p proc) error { return errors.Join(p.save(), p.Flush(p.ctx), p.save(), p.Flush(p.ctx), p.save()) })
	j = j.lose("ac")
	j.fork().expect(2)
	j.flip(j.find("/dir/ckpt-00000002", "container-0"), 0)
	j.run(func(p proc) error {
		c, err := p.Restore(p.ctx)
		if err == nil && (c.ID != 1 || len(c.Skipped) != 2 || !strings.HasPrefix(c.Skipped[1].Error(), "checkpoint 2: rank 0")) {
			err = fmt.Errorf("restored %d, skipping %q", c.ID, c.Skipped)
		}
		return err
	})
	j.logged("skipping a checkpoint")
}

func TestADamagedCheckpointDisplacesNoGoodOne(t *testing.T) {
	j := newJob(t, "ab", "").save(2)
	j.flip(j.find("00000002", "rank-1"), 0)
	j.run(func(p proc) error { return errors.Join(restoring(1)(p), p.save()) })
	equal(t, "kept", j.kept(true), 3, 2, 1)
	equal(t, "kept later", j.save(1).kept(true), 4, 3)
}

func TestAFlippedBitAnywhereIsRepairedOrRefused(t *testing.T) {
	for _, scheme := range []Scheme{"", Single, Partner, XOR, ReedSolomon} {
		t.Run(string(scheme), func(t *testing.T) {
			t.Parallel()
			start := newJob(t, "abc", scheme).save(1)
			for _, path := range start.fs.files("/") {
				size := len(start.fs.find(path).data)
				for _, offset := range []int{0, 8, size / 2, size - 9, size - 1} {
					j := start.fork()
					j.flip(path, offset)
					j.checkDamage(path, scheme.losses() > 0 || strings.Contains(path, "manifest") || offset == size-1)
				}
				if len(start.fs.find(path).data) > 0 {
					short, gone := start.fork(), start.fork()
					short.fs.find(path).data = short.fs.find(path).data[:size/2]
					gone.fs.erase(path)
					for _, j := range []job{short, gone} {
						j.checkDamage(path, scheme.losses() > 0 || strings.Contains(path, "manifest"))
					}
				}
			}
		})
	}
}

// checkDamage expects Verify to find one damaged file. If that is mendable, both
// Repair and a restart must get over it. If it may not be, a restart must not
// give wrong data.
func (j job) checkDamage(path string, mendable bool) {
	j.t.Helper()
	found, err := j.archive().Verify(j.t.Context(), All)
	if err != nil || len(found[0].Damage) != 1 || found[0].Damage[0].Path != path || mendable && found[0].Unusable != "" {
		j.t.Fatalf("with %s damaged, Verify gave %+v, %v", path, found, err)
	}
	if found[0].Unusable != "" {
		j.fails(restoring(), ErrDamaged)
		return
	}
	tool := j.fork()
	if mended, err := tool.archive().Repair(j.t.Context(), All); err != nil || !mended[0].Sound() || len(mended[0].Repaired) != 1 {
		j.t.Fatalf("with %s damaged, Repair gave %+v, %v", path, mended, err)
	}
	tool.expect(1)
	j.expect(1)
	if j.cfg.Cache != "" {
		if left, err := j.archive().Verify(j.t.Context(), All); err != nil || !left[0].Sound() {
			j.t.Fatalf("with %s damaged, the restart left %+v, %v", path, left, err)
		}
	}
}

func TestAFlippedBitIsNotFoldedIntoARebuiltNeighbour(t *testing.T) {
	for _, file := range []string{"rank-2.data", "rank-2.set-0.parity"} {
		weak := newJob(t, "abcd", XOR).save(1).lose("a")
		strong := newJob(t, "abcd", ReedSolomon).save(1).lose("a")
		refused := 0
		for offset := 0; offset < len(weak.fs.find(weak.find(file)).data); offset += testBlock {
			j := weak.fork()
			j.flip(j.find(file), offset)
			if err := j.try(restoring(1))[0]; errors.Is(err, ErrDamaged) {
				refused++
			} else if err != nil {
				t.Fatal(err)
			}
			j = strong.fork()
			j.flip(j.find(file), offset)
			j.expect(1)
		}
		if refused == 0 {
			t.Errorf("no flip in %s met the lost rank's blocks", file)
		}
	}
}

func TestABitThatFlipsBeforeEncodingFailsTheSave(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.fs.before = func(op, path string) error {
		if op == "read" && strings.HasSuffix(path, "rank-1.data") {
			j.flip(path, 0)
		}
		return nil
	}
	j.fails(func(p proc) error {
		w := p.Begin()
		stream, _ := w.Create("state", nil)
		_, _ = stream.Write(make([]byte, testBlock))
		return w.Commit(p.ctx)
	}, ErrDamaged, "rank 1", "has changed")
}

func TestABitThatFlipsAfterRestoreIsNotHandedBack(t *testing.T) {
	for scheme, mended := range map[Scheme]bool{Single: false, XOR: true} {
		j := newJob(t, "ab", scheme).save(1)
		path := j.find("rank-0.data")
		j.run(func(p proc) error {
			c, err := p.Restore(p.ctx)
			if err != nil || p.rank() != 1 {
				return err
			}
			j.fs.mu.Lock()
			j.flip(path, 0)
			j.fs.mu.Unlock()
			if err := checkFiles(p.ctx, c, 0); mended != (err == nil) || !mended && !errors.Is(err, ErrDamaged) {
				t.Errorf("%s: %v", scheme, err)
			}
			return nil
		})
	}
}

func TestAFullCacheDoesNotPreventARestart(t *testing.T) {
	j := newJob(t, "abc", XOR).save(1).lose("a")
	j.fs.before = func(op, _ string) error {
		if op == "write" {
			return syscall.ENOSPC
		}
		return nil
	}
	j.expect(1)
	j.logged("read where it lies")
	j.fs.before = nil
	j.expect(1)
}

func TestAnotherJobsCacheIsLeftAlone(t *testing.T) {
	first := newJob(t, "ab", XOR).save(2)
	second := first
	second.cfg.Dir = "/other"
	second.expect(0)
	second.save(5)
	first.expect(2)
	first.fs.erase("/dir")
	first.expect(0)
}

func TestTheDirectoryAndTheCacheCanBeMoved(t *testing.T) {
	j := newJob(t, "ab", XOR)
	j.run(func(p proc) error { return errors.Join(p.save(), p.Flush(p.ctx), p.save()) })
	if err := errors.Join(j.fs.Rename("/dir", "/moved"), j.fs.Rename("/cache", "/elsewhere")); err != nil {
		t.Fatal(err)
	}
	j.cfg.Dir, j.cfg.Cache = "/moved", "/elsewhere"
	j.expect(2)
	j.cfg.Cache = "/cache"
	j.expect(1)
}

// Nodes that were away come back with a checkpoint whose ID has been used again.
func TestTwoCheckpointsWithOneIDAreNotMixed(t *testing.T) {
	j := newJob(t, "ab", Single).apart()
	j.run(func(p proc) error {
		w := p.Begin()
		return errors.Join(w.Put("other", nil, []byte("lineage")), w.Commit(p.ctx))
	})
	j.fs.erase(j.runFile()) // version 1 did not record which IDs it had used
	j.on("xy").save(1)
	j.fork().on("ay").fails(restoring(), ErrDamaged)
	j.on("abxy").expect(1)
}

func TestRangesOfAFile(t *testing.T) {
	newJob(t, "abc", XOR).save(1).run(func(p proc) error {
		c, err := p.Restore(p.ctx)
		if err != nil {
			return err
		}
		for i, want := range stateOf(1, 0) {
			f, err := c.Open(p.ctx, 0, fileName(i))
			if err != nil {
				return err
			}
			for offset := p.rank(); offset < len(want)+9; offset += 7 {
				for _, length := range []int{1, testBlock, 2*testBlock + 1} {
					got, rest := make([]byte, length), want[min(offset, len(want)):]
					n, err := f.ReadAt(got, int64(offset))
					if !slices.Equal(got[:n], rest[:min(length, len(rest))]) || errors.Is(err, io.EOF) != (n < length) {
						return fmt.Errorf("file %d, %d bytes at %d: got %d, %w", i, length, offset, n, err)
					}
				}
			}
		}
		return nil
	})
}
