package bml

import (
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

func TestChunksTakeTheActivePathsByTheirSpeedAndNeverAStandby(t *testing.T) {
	const chunk = 1 << 20
	s := tell(t, network("a", 2), network("b", 2), network("spare", 1))
	r := s.route()
	a, b := r.Paths()[0], r.Paths()[1]
	now := time.Duration(0)
	expect := func(want *Path) {
		t.Helper()
		if got := r.BulkPath(chunk, 100*chunk, now); got != want {
			t.Fatalf("at %v the chunk does not go to %s", now, want.Rail())
		}
	}
	expect(a)
	a.ChunkSent(chunk, now)
	expect(b)
	a.ChunkAbandoned(chunk, now)
	expect(a)

	a.ChunkSent(chunk, now)
	now += 100 * time.Millisecond
	a.ChunkAcked(chunk, now)
	expect(b)

	s.fail("b", 1, btl.ScopePath)
	expect(a)
	if r.Striped() {
		t.Error("the route is striped over one path")
	}
}

func TestASilentPathThatCarriesOnlyAChunkFailsToo(t *testing.T) {
	b := network("b", 1)
	s := tell(t, network("a", 1), b)
	s.interest, b.deaf = Sending, true
	s.pass(time.Second)
	s.owner()
	s.route().Paths()[1].ChunkSent(1, 0)
	s.pass(300 * time.Millisecond)
	s.owner("path down b")
}
