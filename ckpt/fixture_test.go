package ckpt_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

var newFixture = flag.String("fixture", "", "write a checkpoint to this new `directory`, to be kept under testdata")

// A fixture is the state of each of the two ranks whose checkpoints lie in testdata.
// Those are never written again: every later release must open them.
type fixture struct {
	Cells    []int
	Step     int64
	Tree     tree
	reversed *mpi.Comm
	window   *mpi.Window[int]
	request  *mpi.Persistent
}

func (f *fixture) protect(r *rank) {
	must(r.ProtectBlock("cells", &f.Cells, blockOf(r.me, []int{4, 3}, []int{2, 1}, 1)), r.ProtectShared("step", &f.Step), r.Protect("tree", &f.Tree),
		r.Protect("reversed", &f.reversed), r.Protect("window", &f.window), r.Protect("request", &f.request))
}

func fixtureOf(r *rank) *fixture {
	return &fixture{
		Cells: cellsOf(blockOf(r.me, []int{4, 3}, []int{2, 1}, 1), func(place int, _ bool) int { return place }), Step: 12,
		Tree: tree{"root", map[string]complex128{"a": complex(float64(r.me), 1)}, time.Unix(5, 0).UTC(), []*tree{{Label: "leaf"}}},
	}
}

func TestTheFixturesStillRestore(t *testing.T) {
	if *newFixture != "" {
		runJob(t, ckpt.Config{Dir: *newFixture, Identity: "fixture"}, 2, func(r *rank) {
			f := fixtureOf(r)
			f.reversed, f.window = get(r.world.Split(r.ctx, 0, -r.me)), get(mpi.NewWindow(r.ctx, r.world, []int{r.me + 70}))
			f.request = mpi.RecvInit(f.reversed, f.Cells[1:2], mpi.AnySource, 2)
			f.protect(r)
			must(mpi.Send(r.ctx, r.world, series(r.me, 3), r.next, 1), mpi.Send(r.ctx, f.reversed, []int{r.me + 50}, r.me, 2), r.Save(r.ctx))
		}, mpi.WithNode("a"))
	}
	for _, version := range []string{"version1", "version2"} {
		t.Run(version, func(t *testing.T) { restoreFixture(t, version) })
	}
}

func restoreFixture(t *testing.T, version string) {
	cfg := fresh(t)
	cfg.Identity = "fixture"
	must(os.CopyFS(cfg.Dir, os.DirFS("testdata/"+version)))
	runJob(t, cfg, 2, func(r *rank) {
		got, want := new(fixture), fixtureOf(r)
		got.protect(r)
		r.restore()
		equal("the data", []any{want.Cells, want.Step, want.Tree}, []any{got.Cells, got.Step, got.Tree})
		r.expect(r.world, r.next, 1, series(r.next, 3))
		must(got.request.Start(), mpi.Get(r.ctx, got.window, got.Cells[:1], got.window.Region(r.next), 0))
		equal("the sender", r.me, get(got.request.Wait(r.ctx)).Source)
		equal("the window's element and the message", []int{r.next + 70, r.next + 50}, got.Cells[:2])
		must(r.Save(r.ctx), got.window.Free(r.ctx))
	})
}
