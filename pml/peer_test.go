package pml_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
)

func TestANewIncarnationTakesOverAfterWhatTheOldOneSent(t *testing.T) {
	for name, transport := range transports() {
		t.Run(name, func(t *testing.T) {
			var cfg pml.Config // of the last rank
			engines := newJob(t, 2, func(c *pml.Config) {
				c.Rails.Transports = []bml.Use{{Transport: transport}}
				cfg = *c
			})
			ctx, survivor, old := bounded(t), engines[0], engines[1]
			c, long, none := survivor.World(), make([]byte, 1<<20), pml.Layout{}
			check(t, old.World().Send(ctx, []byte("whole"), none, 0, 1, pml.Standard))
			old.World().Isend(long, none, 0, 1, pml.Standard)
			check(t, old.World().Send(ctx, nil, none, 0, 2, pml.Standard))
			_, err := c.Recv(ctx, nil, none, 1, 2)
			check(t, err)
			pending := []pml.Request{c.Irecv(nil, none, 1, 3), c.Isend(nil, none, 1, 3, pml.Synchronous)}

			cfg.Rails.Incarnation++
			heir, err := pml.New(ctx, cfg)
			check(t, err)
			defer heir.Abort()
			check(t, heir.AddPeers(survivor.Card()))
			early := heir.World().Isend([]byte("heir"), none, 0, 1, pml.Standard)
			survivor.Progress()
			check(t, survivor.AddPeers(heir.Card()))
			check(t, survivor.AddPeers(old.Card()))
			survivor.PeerFailed(1, 0, nil)
			old.Abort()

			for _, r := range pending {
				if _, err := r.Wait(ctx); !errors.Is(err, pml.ErrPeerFailed) {
					t.Errorf("an operation with the old incarnation: %v", err)
				}
			}
			for _, want := range []string{"whole", "", "heir"} {
				buf := make([]byte, len(long))
				status, err := c.Recv(ctx, buf, none, 1, 1)
				if string(buf[:status.Count]) != want || (want == "") != errors.Is(err, pml.ErrPeerFailed) {
					t.Fatalf("got %d bytes and %v, want %q", status.Count, err, want)
				}
			}
			for _, r := range []pml.Request{c.Isend(long, none, 1, 1, pml.Standard), heir.World().Irecv(make([]byte, len(long)), none, 0, 1), early} {
				_, err := r.Wait(ctx)
				check(t, err)
			}
			if held := survivor.Dump().Stats.UnexpectedBytes; held != 0 || !slices.Equal(c.Failed(), []int{1}) || heir.World().Failed() != nil {
				t.Errorf("%d bytes are held; the survivor counts %v as failed, and the heir %v", held, c.Failed(), heir.World().Failed())
			}
			check(t, errors.Join(heir.Close(ctx), survivor.Close(ctx)))
		})
	}
}
