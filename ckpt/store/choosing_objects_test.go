package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestMarksAndFromWorkOnObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", XOR).inBucket()
		j.cfg.FlushEvery, j.cfg.KeepEvery = 1, 3
		j.run(then(saving(2), j.marking(Archive.Pin, 1), saving(4), j.marking(Archive.MarkBad, 6)))
		j.prune(1)
		equal(t, "kept", j.kept(true), 6, 5, 3, 1)
		j = j.lose("ab")
		heir := j
		heir.cfg.From, heir.cfg.Dir = j.cfg.Dir, "/heir"
		heir.run(restoringID(1))
		heir.expect(5)
		if err := heir.fetch(5); err != nil {
			t.Error(err)
		}
		j.mark(Archive.UnmarkBad, 6).mark(Archive.Unpin, 1).expect(6)
	})
}

func TestACheckpointThatWasSavedInAnOutageIsKeptForGoodAllTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, "ab", XOR).inBucket()
		j.cfg.KeepEvery = 2
		var dead job
		j.run(then(saving(1), once(func() {
			j.meddle(func(ctx context.Context, _, _ string, _ func() error) error { <-ctx.Done(); return ctx.Err() })
			time.Sleep(testLease)
		}), saving(2), once(func() {
			synctest.Wait()
			dead = j.fork()
			j.meddle(nil)
			time.Sleep(testLease)
		})))
		equal(t, "flushed by Close", j.kept(true), 2)
		dead = dead.inBucket()
		dead.expect(3)
		equal(t, "flushed by the next run", dead.kept(true), 2)
	})
}
