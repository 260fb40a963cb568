package gocloud_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	_ "gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/memblob"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	_ "github.com/railyard-mpi/railyard/ckpt/store/gocloud"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// lone is the group of a job with one rank.
type lone struct{ store.Group }

func (lone) Rank() int { return 0 }
func (lone) Size() int { return 1 }
func (lone) Abandon()  {}

func TestEachSchemeOfTheProgramHoldsCheckpoints(t *testing.T) {
	ctx, root := t.Context(), t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{"mem://bucket" + root, "file://" + root + "/job7"} {
		cfg := store.Config{Dir: dir + "?part_size=1000&lease=2s", Keep: 1}
		for run := range byte(3) {
			s, err := store.Open(ctx, lone{}, cfg)
			must(err)
			state := make([]byte, 5000)
			if c, err := s.Restore(ctx); run > 0 {
				must(err)
				f, err := c.Open(ctx, 0, "state")
				must(err)
				_, err = f.ReadAt(state, 0)
				must(errors.Join(err, c.Close(ctx)))
			} else if !errors.Is(err, store.ErrNoCheckpoint) {
				t.Fatalf("%s: the first Restore gave %v", dir, err)
			}
			if !bytes.Equal(state, bytes.Repeat([]byte{run}, len(state))) || store.Idle(dir) {
				t.Errorf("%s: run %d has the state of %d, or no lock", dir, run, state[0])
			}
			w := s.Begin()
			must(errors.Join(w.Put("state", nil, bytes.Repeat([]byte{run + 1}, len(state))), w.Commit(ctx), s.Close(ctx)))
		}
		verdicts, err := store.Archive{Dir: dir}.Verify(ctx, store.All)
		if err != nil || len(verdicts) != 1 || !verdicts[0].Sound() || !store.Idle(dir) {
			t.Errorf("%s: Verify gave %+v, %v, and Idle %v", dir, verdicts, err, store.Idle(dir))
		}
	}
}

func TestMessagesThatSpillBesideABucketGoToALocalDirectory(t *testing.T) {
	cfg, sent := ckpt.Config{Dir: "mem://bucket" + t.TempDir(), MessageMemory: 1}, bytes.Repeat([]byte("long"), 1<<18)
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, cfg)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			send := mpi.Isend(world, sent, 1, 0)
			err = m.Save(ctx)
			_, sending := send.Wait(ctx)
			return errors.Join(err, sending, m.Close(ctx))
		}
		got := make([]byte, len(sent))
		err = m.Save(ctx)
		_, receiving := mpi.Recv(ctx, world, got, 0, 0)
		if !bytes.Equal(got, sent) {
			t.Error("the message has changed")
		}
		return errors.Join(err, receiving, m.Close(ctx))
	}, mpitest.Options(mpi.WithReplayDir(t.TempDir())))
}

func TestADirectoryThatWasCopiedToABucketIsRead(t *testing.T) {
	for _, version := range []string{"v1", "v2"} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("../testdata/"+version+"/dir")); err != nil {
			t.Fatal(err)
		}
		verdicts, err := store.Archive{Dir: "file://" + dir}.Repair(t.Context(), store.All)
		if err != nil || len(verdicts) != 1 || !verdicts[0].Sound() || len(verdicts[0].Repaired) > 0 {
			t.Errorf("%s: %+v, %v", version, verdicts, err)
		}
	}
}

func TestASchemeThatTheProgramLacksIsNamed(t *testing.T) {
	_, err := store.Archive{Dir: "gs://bucket/job7"}.List(t.Context())
	if !errors.Is(err, store.ErrInvalid) || !strings.Contains(err.Error(), "no package of gocloud.dev/blob for gs://") {
		t.Error(err)
	}
}

func TestADriversErrorShowsNoSecret(t *testing.T) {
	_, err := store.Archive{Dir: "file:///job7?dir_file_mode=hush%2Bhush&nonsense=hush/hush"}.List(t.Context())
	if !errors.Is(err, store.ErrInvalid) || strings.Contains(err.Error(), "hush") {
		t.Error(err)
	}
}
