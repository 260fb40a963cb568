package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// once is a step that rank 0 takes while the others wait.
func once(f func()) func(proc) error {
	return func(p proc) error {
		err := team.Agree(p.ctx, p.front, nil)
		if p.rank() == 0 {
			f()
		}
		return errors.Join(err, team.Agree(p.ctx, p.front, nil))
	}
}

// object returns the path in the memFS of the first object whose key holds all of some words.
func (j job) object(words ...string) string { return j.find(append(words, "/objects/")...) }

func TestAURLWithoutItsDriverNamesTheImportAndNoSecret(t *testing.T) {
	for dir, words := range map[string]string{"s3://bucket/job7?token=hush": `ckpt/store/s3"`, "gs://me:hush@bucket": `ckpt/store/gocloud"`} {
		j := newJob(t, "ab", "")
		j.cfg.Dir = dir
		j.fails(saving(1), ErrInvalid, "import _", words)
		if err := errors.Join(j.try(saving(1))...); strings.Contains(err.Error(), "hush") {
			t.Error(err)
		}
	}
}

func TestAURLOfObjectsThatIsWrongSaysHow(t *testing.T) {
	for dir, words := range map[string]string{
		"test://me:hush@b/job":                  "user or a password",
		"test:///job":                           "names no bucket",
		"test://b/../c":                         "no ..",
		"test://b/job#hush":                     "no #",
		"test://b/job?a=%hush":                  "not of the form",
		"test://b?prefix=hush":                  "as the URL's path",
		"test://b?lease=0s":                     "lease must be a time",
		"test://b?timeout=hush":                 "timeout must be a time",
		"test://b?part_size=-1":                 "part_size must be",
		"test://b/" + strings.Repeat("x", 1000): "the limit is 512",
	} {
		_, err := Archive{Dir: dir}.List(t.Context())
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.50s: %v", dir, err)
		}
	}
}

func TestAURLOfObjectsMayBeWrittenInManyWays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket().save(1)
		place, _, _ := strings.Cut(strings.TrimPrefix(j.cfg.Dir, "test://"), "?")
		for _, dir := range []string{" TEST://" + place + "/ ", "test:/" + place, "test://" + strings.Replace(place, "/", "//./", 1) + "?"} {
			j.cfg.Dir = dir
			j.expect(1)
		}
		j.cfg.Dir = "test://" + strings.TrimSuffix(place, "/job")
		j.fails(restoring(0), ErrInvalid, "but holds test://"+place)
	})
}

func TestASecondJobOnObjectsIsRefusedUntilTheFirstHasDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", "").inBucket()
		var dead job
		j.run(then(saving(1), once(func() {
			began := time.Now()
			j.fails(saving(1), ErrLocked, "is in use by a live job", "process")
			if _, err := j.archive().Prune(t.Context(), 1); !errors.Is(err, ErrLocked) || Idle(j.cfg.Dir) {
				t.Errorf("Prune gave %v, and Idle %v", err, Idle(j.cfg.Dir))
			}
			if waited := time.Since(began); waited > testLease/2 {
				t.Errorf("two refusals took %v", waited)
			}
			synctest.Wait()
			dead = j.fork()
		}), saving(1)))

		began := time.Now()
		j.expect(2)
		if waited := time.Since(began); waited > 0 || !Idle(j.cfg.Dir) {
			t.Errorf("a lock that was let go took %v, and Idle says %v", waited, Idle(j.cfg.Dir))
		}
		dead = dead.inBucket()
		dead.cfg.Dir += "&lease=1s" // the holder's term is what counts
		dead.expect(1)
		dead.logged("waiting to see whether")
		if waited := time.Since(began); waited < testLease || waited > testLease*11/10 {
			t.Errorf("a dead job's lock took %v", waited)
		}
		locks := slices.DeleteFunc(dead.bucket().keys("objects"), func(key string) bool { return !strings.Contains(key, "lock") })
		equal(t, "the lock's objects", locks, "job/lock.00000002")
	})
}

func TestOfJobsThatTakeOverObjectsTogetherOnlyOneGetsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket()
		var dead job
		j.run(then(saving(1), once(func() { dead = j.fork() })))
		dead = dead.inBucket()
		outcomes := make(chan error)
		for range 5 {
			go func() { outcomes <- dead.try(func(proc) error { time.Sleep(testLease); return nil })[0] }()
		}
		admitted := 0
		for range 5 {
			if err := <-outcomes; err == nil {
				admitted++
			} else if !errors.Is(err, ErrLocked) {
				t.Error(err)
			}
		}
		if admitted != 1 {
			t.Errorf("%d jobs got in", admitted)
		}
	})
}

// The holder renews just after the rival's last look, and just before the rival's write.
func TestARivalForObjectsBacksOffFromAHolderThatComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket()
		var away atomic.Bool
		j.meddle(func(_ context.Context, op, key string, request func() error) error {
			switch {
			case op == "put" && key == "job/lock.00000001" && away.Load():
				return errors.New("cut off")
			case op == "put" && key == "job/lock.00000002" && away.Swap(false):
				time.Sleep(testLease / 2)
			}
			return request()
		})
		j.run(then(saving(1), once(func() {
			away.Store(true)
			j.fails(saving(1), ErrLocked)
			time.Sleep(testLease)
		}), saving(1)))
		j.expect(2)
	})
}

func TestAJobThatHasLostItsLeaseOnObjectsNeitherCommitsNorEvicts(t *testing.T) {
	for _, scheme := range []Scheme{"", Single} {
		inBubble(t, string(scheme), func(t *testing.T) {
			j := newJob(t, "a", scheme).inBucket()
			j.cfg.Keep = 1
			var before []string
			unlocked := func() []string {
				return slices.DeleteFunc(j.bucket().keys("objects"), func(key string) bool {
					return strings.Contains(key, "lock") || strings.HasSuffix(key, ".data")
				})
			}
			j.fails(then(saving(1), flushing, once(func() {
				j.meddle(func(_ context.Context, op, key string, request func() error) error {
					if op == "put" && key == "job/lock.00000001" {
						return errors.New("cut off")
					}
					return request()
				})
				if _, err := j.archive().Prune(t.Context(), 1); err != nil { // it takes the lock, and saves nothing
					t.Error(err)
				}
				j.meddle(nil)
				time.Sleep(testLease / 4)
				before = unlocked()
			}), saving(1)), ErrLocked, "taken over")
			equal(t, "the objects", unlocked(), before...)
			j.lose("a").expect(1)
		})
	}
}

// The write of the manifest hangs, and so do the renewals of the lease.
func TestACommitToObjectsIsGivenUpBeforeItsLeaseRunsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket()
		var hung atomic.Duration
		j.fails(then(saving(1), once(func() {
			j.meddle(func(ctx context.Context, op, key string, request func() error) error {
				began := time.Now()
				if op == "put" && (strings.Contains(key, "lock") || strings.HasSuffix(key, "manifest")) && hung.Load() == 0 {
					<-ctx.Done()
				}
				if op == "put" && strings.HasSuffix(key, "manifest") {
					hung.Store(time.Since(began))
				}
				return request()
			})
		}), saving(1)), ErrUnavailable, "raise lease")
		if hung.Load() == 0 || hung.Load() >= testLease {
			t.Errorf("the write went on for %v", hung.Load())
		}
		j.expect(1)
	})
}

func TestAServerOfObjectsThatIgnoresConditionsIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", "").inBucket()
		j.bucket().careless = true
		j.fails(saving(1), ErrInvalid, "ignores conditional writes")
		equal(t, "the objects", j.bucket().keys("objects"))
	})
}

func TestAConditionalWriteToObjectsThatIsSentTwiceSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", "").inBucket()
		j.meddle(func(_ context.Context, op, _ string, request func() error) error {
			if op == "put" {
				_ = request() // its answer is lost
			}
			return request()
		})
		j.save(2).expect(2)
	})
}

func TestACommitToObjectsWritesOverNoManifest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket().save(1)
		j.meddle(func(_ context.Context, op, key string, request func() error) error {
			if op == "put" && strings.HasSuffix(key, "/manifest") {
				set(j.fs.find("/objects"), url.PathEscape(key), []byte("another's"))
			}
			return request()
		})
		j.fails(saving(1), fs.ErrExist)
		j.expect(1)
	})
}

func TestAManifestThatReachesObjectsLateDisplacesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", Single).inBucket()
		j.cfg.Keep = 1
		j.run(then(saving(1), flushing, saving(1), func(p proc) error {
			var late func()
			if p.rank() == 0 {
				j.meddle(func(_ context.Context, op, key string, request func() error) error {
					if op != "put" || !strings.HasSuffix(key, "/manifest") {
						return request()
					}
					_ = request()
					name := url.PathEscape(key)
					data := j.fs.find("/objects/" + name).data
					late = func() { set(j.fs.find("/objects"), name, data) }
					return errors.New("timed out")
				})
			}
			for i := range 2 { // the second begins by pruning
				if err := p.Flush(p.ctx); !errors.Is(err, ErrUnavailable) && i == 0 {
					t.Errorf("the flush gave %v", err)
				}
				if p.rank() == 0 && i == 0 {
					late()
				}
				_ = p.save()
			}
			return nil
		}))
		j.lose("ab").expect(1)
	})
}

func TestSavesToTheCachesGoOnThroughAnOutageOfObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", XOR).inBucket()
		j.cfg.FlushEvery, j.cfg.KeepEvery = 2, 3
		var dead job
		var began time.Time
		j.run(then(saving(1), once(func() {
			j.meddle(func(ctx context.Context, _, _ string, _ func() error) error { <-ctx.Done(); return ctx.Err() })
			time.Sleep(testLease)
			began = time.Now()
		}), saving(4), once(func() {
			if waited := time.Since(began); waited > 0 {
				t.Errorf("the saves waited for %v", waited)
			}
			synctest.Wait()
			dead = j.fork()
			j.meddle(nil)
			time.Sleep(testLease)
		}), saving(3)))
		j.logged("the directory has not heard of it")
		j.logged("cannot flush")
		if kept := j.kept(true); !slices.Contains(kept, 3) || kept[0] != 8 || slices.Contains(j.kept(false), 5) {
			t.Errorf("the directory has %v, and the caches %v", kept, j.kept(false))
		}
		dead = dead.lose("a").inBucket()
		dead.run(then(restoring(5), saving(1)))
		dead.expect(6)
	})
}

func TestAContextEndsTheWaitForObjects(t *testing.T) {
	for _, op := range []string{"part", "put", "list", "read"} {
		inBubble(t, op, func(t *testing.T) {
			j := newJob(t, "ab", "").inBucket().save(1)
			began := time.Now()
			j.fails(then(once(func() {
				j.meddle(func(ctx context.Context, o, key string, request func() error) error {
					if o == op && !strings.Contains(key, "lock") {
						<-ctx.Done()
					}
					return request()
				})
			}), func(p proc) error {
				ctx, cancel := context.WithTimeout(p.ctx, time.Second)
				defer cancel()
				return then(restoring(1), saving(1))(proc{p.Store, ctx})
			}), ErrAbandoned)
			if waited := time.Since(began); waited != time.Second {
				t.Errorf("the job took %v", waited)
			}
			j.meddle(nil)
			j.expect(1)
		})
	}
}

func TestTheToolsWorkOnObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "abc", XOR).inBucket()
		j.run(then(saving(1), flushing))
		j.flip(j.object("container-1"), 5)
		verdicts, err := j.archive().Verify(t.Context(), All)
		if err != nil || len(verdicts[0].Damage) != 1 || !strings.HasPrefix(verdicts[0].Damage[0].Path, "test://0x") {
			t.Fatalf("Verify gave %+v, %v", verdicts, err)
		}
		if verdicts, err = j.archive().Repair(t.Context(), All); err != nil || !verdicts[0].Sound() || len(verdicts[0].Repaired) != 1 {
			t.Fatalf("Repair gave %+v, %v", verdicts, err)
		}
		j.fork().lose("abc").inBucket().expect(1)

		// Each node sees only its own cache, and one is lost.
		j.run(then(restoring(1), saving(1)))
		hidden := j.fs.find("/cache/b")
		j.fs.erase("/cache/b", "/cache/c")
		if s, err := j.archive().Scavenge(t.Context()); err != nil || s.ID != 1 || len(s.Skipped) != 1 {
			t.Fatalf("the first Scavenge gave %+v, %v", s, err)
		}
		j.fs.erase("/cache/a")
		j.fs.find("/cache").names["b"] = hidden
		if s, err := j.archive().Scavenge(t.Context()); err != nil || s.ID != 2 || !s.Copied {
			t.Fatalf("the second Scavenge gave %+v, %v", s, err)
		}
		if at := slices.IndexFunc(j.bucket().keys("objects"), func(key string) bool { return strings.Contains(key, staging) }); at >= 0 {
			t.Errorf("%s is left", j.bucket().keys("objects")[at])
		}
		j.lose("b").expect(2)
	})
}

func TestAJobBeginsFromAnothersObjectsAndOnlyReadsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", "").inBucket().save(2)
		j.cfg.From, j.cfg.Dir = j.cfg.Dir+"&token=hush", "/heir"
		j.meddle(func(_ context.Context, op, key string, request func() error) error {
			if changes(op) {
				t.Errorf("%s %s", op, key)
			}
			return request()
		})
		j.expect(2)
		j.meddle(func(context.Context, string, string, func() error) error { return errors.New("503") })
		j.fails(restoring(2), ErrUnavailable)
		if text := fmt.Sprint(j.log, j.try(restoring(2))); strings.Contains(text, "hush") {
			t.Error(text)
		}
	})
}

// The parts are of 2 bytes, unless the size is known to need larger ones.
func TestALongFileFitsInThePartsThatObjectsMayHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket()
		j.cfg.Dir = strings.Replace(j.cfg.Dir, fmt.Sprint("=", 2*testBlock), "=2", 1)
		state := make([]byte, 100_000)
		var parts atomic.Int64
		j.meddle(func(_ context.Context, op, _ string, request func() error) error {
			if op == "part" {
				parts.Inc()
				return nil
			}
			return request()
		})
		j.run(func(p proc) error {
			w := p.Begin()
			return errors.Join(w.Put("state", nil, state), w.Commit(p.ctx))
		})
		if parts.Load() < 5000 || parts.Load() > 10_000 {
			t.Errorf("there were %d parts", parts.Load())
		}
		j.fails(func(p proc) error {
			w := p.Begin()
			if stream, err := w.Create("state", nil); err == nil {
				_, _ = stream.Write(state) // Commit reports every error
			}
			return w.Commit(p.ctx)
		}, ErrInvalid, "raise part_size")
		j.tidyBucket()
	})
}

func TestTheCachesAreEvictedWhileObjectsAreFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", Single).inBucket()
		j.run(then(saving(1), once(func() {
			j.meddle(func(_ context.Context, op, key string, request func() error) error {
				if op == "put" && !strings.Contains(key, "lock") {
					return syscall.ENOSPC
				}
				return request()
			})
		}), saving(4)))
		equal(t, "cached", j.kept(false), 5, 4)
	})
}

// A pin that finds an eviction takes the lock, to learn that a crash has ended it.
func TestAToolChangesObjectsAfterItHasLetGoOfTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at, err := medium{}.locate(t.Context(), newJob(t, "a", "").inBucket().cfg.Dir)
		if err != nil {
			t.Fatal(err)
		}
		lock, err := at.Lock()
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(lock.Close(), at.Mark("mark")); err != nil {
			t.Error(err)
		}
	})
}

func TestAHaltWatchOnObjectsNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "a", "").inBucket()
		w, err := WatchHalt(t.Context(), j.cfg.Dir)
		if err != nil {
			t.Fatal(err)
		}
		defer w.Close()
		var requests atomic.Int64
		j.meddle(func(_ context.Context, _, _ string, request func() error) error { requests.Inc(); return request() })
		for range 240 {
			if w.Poll() {
				t.Fatal("there is no request yet")
			}
			time.Sleep(time.Second / 4)
		}
		if requests.Load() > 31 {
			t.Errorf("a minute took %d requests", requests.Load())
		}
		if err := Halt(j.cfg.Dir); err != nil {
			t.Fatal(err)
		}
		time.Sleep(haltPause + time.Millisecond)
		if !w.Poll() || !HaltRequested(j.cfg.Dir) || w.Clear(t.Context()) != nil || !HaltTime(j.cfg.Dir).IsZero() {
			t.Error("the request was not seen, or not withdrawn")
		}
		j.meddle(func(ctx context.Context, _, _ string, _ func() error) error { <-ctx.Done(); return ctx.Err() })
		time.Sleep(2 * haltPause)
		began := time.Now()
		w.Poll()
		if time.Since(began) > 0 {
			t.Error("Poll has waited for a server that hangs")
		}
	})
}
