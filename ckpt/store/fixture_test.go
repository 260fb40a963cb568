package store

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
)

var newFixture = flag.String("fixture", "", "write a checkpoint to this new `directory`, to be kept under testdata")

// fixtureJob returns the job that wrote a fixture, with a copy of its files: four ranks on
// nodes a, a, b and c, with Reed-Solomon parity, and a flush.
func fixtureJob(t *testing.T, version string) job {
	root := t.TempDir()
	if err := os.CopyFS(root, os.DirFS(filepath.Join("testdata", version))); err != nil {
		t.Fatal(err)
	}
	return fixtureAt(t, root)
}

func fixtureAt(t *testing.T, root string) job {
	j := newJob(t, "aabc", ReedSolomon).with(nil)
	j.cfg.Dir, j.cfg.Cache = filepath.Join(root, "dir"), filepath.Join(root, "cache")
	return j
}

func removeCopies(dir string) error {
	copies, err := filepath.Glob(filepath.Join(dir, "ckpt-*"))
	for _, path := range copies {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// fixtureLosses leave all of a fixture, only its directory, or only one node and parity.
var fixtureLosses = []func(Config) error{
	func(Config) error { return nil },
	func(c Config) error { return os.RemoveAll(c.Cache) },
	func(c Config) error {
		return errors.Join(os.RemoveAll(c.Cache+"/a"), os.RemoveAll(c.Cache+"/c"), removeCopies(c.Dir))
	},
}

// A fixture must never be written again, and stateOf, which says what is in it, must never change.
func TestEveryVersionIsStillRead(t *testing.T) {
	if *newFixture != "" {
		fixtureAt(t, *newFixture).run(then(saving(1), flushing))
	}
	for _, version := range []string{"v1", "v2"} {
		for _, lose := range fixtureLosses {
			j := fixtureJob(t, version)
			if got, err := j.archive().Verify(t.Context(), All); err != nil || !got[0].Sound() {
				t.Fatalf("%s: %+v, %v", version, got, err)
			}
			if err := lose(j.cfg); err != nil {
				t.Fatal(err)
			}
			j.run(then(restoring(1), saving(1)))
			j.run(restoringID(1))
			j.expect(2)
		}
	}
}

// The fixture has a full checkpoint and two increments, with compressed blocks and every kind of
// segment. It must never be written again, and driftingState must never change.
func TestAChainOfVersion2IsStillRead(t *testing.T) {
	if *newFixture != "" {
		j := fixtureAt(t, *newFixture+"-chain")
		j.cfg.Incremental, j.cfg.Compress = true, true
		j.tweak = func(_ int, cfg *Config) { cfg.medium = medium{disk.Host{}, testBlock, 4 * testBlock} }
		j.run(then(drifting(3), flushing))
	}
	for _, lose := range fixtureLosses {
		j := fixtureJob(t, "v2-chain")
		j.sound()
		equal(t, "the bases", j.bases()[3], 2, 1)
		if err := lose(j.cfg); err != nil {
			t.Fatal(err)
		}
		j.run(restoringID(2))
		j.run(then(restoring(3), drifting(1)))
		j.expect(4)
	}
}
