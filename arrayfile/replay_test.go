package arrayfile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
)

// A rank dies at some point of three writes to one path, or after them, and its replacement
// repeats them all. Whenever any rank looks, the file must be whole and no older than it was.
func TestAReplacementNeverSpoilsAFile(t *testing.T) {
	root := t.TempDir()
	global := []int{6, 8}
	version := func(n int) func(int) int32 { return func(i int) int32 { return int32(1000*n + i) } }
	tooLate := regexp.MustCompile(`leaving|had left|has left|left while|has not welcomed`)
	sim.Seeds(t, 24, func(seed uint64) error {
		dir := filepath.Join(root, fmt.Sprint(seed))
		must(os.Mkdir(dir, 0o700))
		path := filepath.Join(dir, "a.raw")
		newest := 0
		look := func(string, int, int) error {
			if data, err := os.ReadFile(path); err == nil {
				cells := layout.As[int32](data)
				newest = max(newest, int(cells[0])/1000)
				equal("the file", whole(global, version(newest)), cells)
			}
			return nil
		}
		result, err := sim.Run(sim.Config{Seed: seed, Ranks: 3, Calm: true, Replay: true, Moves: seed%2 == 0}, func(ctx context.Context, r *sim.Rank) error {
			victim := r.Incarnation() == 0 && r.Number() == int(seed%3)
			if victim {
				r.Kill(1+r.Rand.IntN(200), sim.WithProof)
			}
			b := blockOf(r.Number(), global, []int{1, 3}, 0)
			for n := range 3 {
				must(write(ctx, watching(64, look), r.World, path, cellsOf(b, false, version(n)), b), look("", 0, 0))
			}
			if victim {
				r.Kill(0, sim.WithProof)
			}
			cells := blank(b, version(0))
			must(read(ctx, small(64), r.World, path, cells, b))
			equal("the cells' being right", true, slices.Equal(cellsOf(b, false, version(2)), cells))
			return nil
		})
		if err == nil && (len(result.Killed) == 0 || result.FellBack != "" && !tooLate.MatchString(result.FellBack)) {
			err = fmt.Errorf("after the deaths %v it fell back with %q", result.Killed, result.FellBack)
		}
		if names := namesIn(dir); err == nil && !slices.Equal(names, []string{"a.raw"}) {
			err = fmt.Errorf("it has left %q", names)
		}
		return err
	})
}
