package ckpt_test

import (
	"flag"
	"os"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

var newListsFixture = flag.String("lists-fixture", "", "write a checkpoint of a list to this new `directory`, to be kept under testdata")

// In each of these checkpoints two ranks have saved a list and their own states. Version 1
// had only Protect for them, and does not record their types.
func TestTheFixturesOfListsGoOnChangedAndOnMoreRanks(t *testing.T) {
	if *newListsFixture != "" {
		runJob(t, ckpt.Config{Dir: *newListsFixture}, 2, func(r *rank) {
			must(ckpt.ProtectList(r.Manager, "grains", new(grainsOf(r.me, []int{1, 4})), nil))
			must(ckpt.ProtectPerRank(r.Manager, "tally", tallyOf(r.me), shareTallies(r.me, 2)), r.Save(r.ctx))
		}, mpi.WithNode("a"))
	}
	for _, version := range []string{"version1-lists", "version2-lists"} {
		t.Run(version, func(t *testing.T) {
			cfg := fresh(t)
			must(os.CopyFS(cfg.Dir, os.DirFS("testdata/"+version)))
			runJob(t, cfg, 3, func(r *rank) {
				var part []chargedGrain
				state, stated := new(tally), ckpt.SavedAs[grain]("grains")
				must(ckpt.ProtectList(r.Manager, "grains", &part, func(g chargedGrain) int { return int(g.ID) % 3 }))
				must(ckpt.ProtectPerRank(r.Manager, "tally", state, shareTallies(r.me, 3)), r.Declare(append(grainChanges(), stated)...))
				r.restore()
				sameList("the part", chargedGrains(5, func(id int) bool { return id%3 == r.me }), part)
				equal("the hits", []int{1, 2, 0}[r.me], state.Hits)
				equal("the need to state the type", []bool{version == "version1-lists"}, r.applied(stated))
				r.save()
			})
		})
	}
}
