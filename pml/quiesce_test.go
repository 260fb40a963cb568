package pml_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml"
)

// cutTags takes a cut on every engine, and returns the tags that rank 0 has saved.
func cutTags(ctx context.Context, engines []*pml.Engine) (tags []int, err error) {
	errs := make(chan error)
	for rank, e := range engines {
		go func() {
			cut, err := e.Checkpointer().Quiesce(ctx, e.World(), pml.CutOptions{})
			if err == nil {
				err = cut.Capture(func(m pml.Envelope, payload []byte) error {
					if rank != 0 || len(payload) != 1 || int(payload[0]) != m.Tag {
						return fmt.Errorf("rank %d has saved %v with the tag %d", rank, payload, m.Tag)
					}
					tags = append(tags, m.Tag)
					return nil
				})
				cut.Resume()
			}
			errs <- err
		}()
	}
	for range engines {
		err = errors.Join(err, <-errs)
	}
	return tags, err
}

func sendTag(t *testing.T, c *pml.Comm, tag int) {
	t.Helper()
	if err := c.Send(t.Context(), []byte{byte(tag)}, pml.Layout{}, 0, tag, pml.Standard); err != nil {
		t.Fatal(err)
	}
}

func TestACutCountsTheMessagesOfForgottenCommunicators(t *testing.T) {
	engines := newJob(t, 2, nil)
	for n := range uint64(2200) {
		var comms [2]*pml.Comm
		for rank, e := range engines {
			var err error
			if comms[rank], err = e.AddComm(e.World().ID().Child(n), []int{0, 1}); err != nil {
				t.Fatal(err)
			}
		}
		sendTag(t, comms[1], 0)
		if _, err := comms[0].Recv(t.Context(), make([]byte, 1), pml.Layout{}, 1, 0); err != nil {
			t.Fatal(err)
		}
		comms[0].Remove()
		if n%2 == 0 {
			comms[1].Remove()
		}
		if n == 1500 {
			engines[0].Checkpointer()
		}
	}
	sendTag(t, engines[1].World(), 7)
	if tags, err := cutTags(t.Context(), engines); err != nil || !slices.Equal(tags, []int{7}) {
		t.Errorf("got the tags %v, %v", tags, err)
	}
}

func TestACutMeetsReceivesFromBeforeItsCheckpointer(t *testing.T) {
	for _, second := range []int{2, 1} {
		engines := newJob(t, 2, nil)
		for _, tag := range []int{1, second} {
			r := engines[0].World().Irecv(make([]byte, 9), pml.Layout{}, 1, tag)
			sendTag(t, engines[1].World(), tag)
			<-r.Done()
		}
		sendTag(t, engines[1].World(), 3)
		// Nothing tells which of two that are alike came first.
		tags, err := cutTags(t.Context(), engines)
		if second == 1 && !errors.Is(err, pml.ErrInvalid) || second == 2 && !slices.Equal(tags, []int{1, 2, 3}) {
			t.Errorf("with the tags 1 and %d: got %v, %v", second, tags, err)
		}
	}
}

func TestClosingEndsACut(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	sendTag(t, e.World(), 1)
	cut, err := e.Checkpointer().Quiesce(t.Context(), e.World(), pml.CutOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := e.Checkpointer().Quiesce(t.Context(), e.World(), pml.CutOptions{}); !errors.Is(err, pml.ErrInvalid) {
		t.Errorf("a second cut gave %v", err)
	}
	held := e.World().Irecv(nil, pml.Layout{}, 0, 2)
	e.Abort()
	if _, err := held.Wait(t.Context()); !errors.Is(err, pml.ErrClosed) {
		t.Errorf("a receive that was held gave %v", err)
	}
	if err := cut.Capture(func(pml.Envelope, []byte) error { return nil }); !errors.Is(err, pml.ErrInvalid) {
		t.Errorf("a capture gave %v", err)
	}
	cut.Resume()
}
