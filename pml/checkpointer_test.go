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

// quiesceBoth has a job of two attempt a cut. The error is that of either rank.
func quiesceBoth(ctx context.Context, engines []*pml.Engine, opts pml.CutOptions) (cuts [2]*pml.Cut, err error) {
	errs := make(chan error)
	for rank, e := range engines {
		go func() {
			var err error
			cuts[rank], err = e.Checkpointer().Quiesce(ctx, e.World(), opts)
			errs <- err
		}()
	}
	return cuts, errors.Join(<-errs, <-errs)
}

func TestAReceiveGetsWhatItsSenderLeftDuringACut(t *testing.T) {
	ctx, engines := bounded(t), newJob(t, 2, nil)
	world, got := engines[0].World(), []byte{0}
	sent, unsent := world.Irecv(got, pml.Layout{}, 1, 7), world.Irecv(nil, pml.Layout{}, 1, 7)
	cuts, err := quiesceBoth(ctx, engines, pml.CutOptions{})
	check(t, err)
	cuts[1].Resume()
	sendTag(t, engines[1].World(), 7)
	check(t, engines[1].Close(ctx))
	if _, err := engines[0].System().Recv(ctx, nil, pml.Layout{}, 1, 0); !errors.Is(err, pml.ErrPeerClosed) {
		t.Fatalf("a receive outside the cut gave %v", err)
	}
	cuts[0].Resume()
	if _, err := sent.Wait(ctx); err != nil || got[0] != 7 {
		t.Errorf("the receive of the message gave %v, %v", got, err)
	}
	if _, err := unsent.Wait(ctx); !errors.Is(err, pml.ErrPeerClosed) {
		t.Errorf("a receive with no message gave %v", err)
	}
}

func TestASendCanBeWithdrawnAfterACutHasFailed(t *testing.T) {
	for name, opts := range map[string]pml.CutOptions{
		"not protected": {Saves: func(*pml.Comm) bool { return false }},
		"no room":       {Room: func(int) ([]byte, func(), error) { return nil, nil, pml.ErrInvalid }},
	} {
		ctx, engines := bounded(t), newJob(t, 2, nil)
		send := engines[1].World().Isend(make([]byte, 8<<20), pml.Layout{}, 0, 1, pml.Standard)
		if _, err := quiesceBoth(ctx, engines, opts); !errors.Is(err, pml.ErrInvalid) {
			t.Fatalf("%s: the cut gave %v", name, err)
		}
		send.Cancel()
		catchUp(ctx, t, engines)
		if _, found, err := engines[0].World().Iprobe(1, 1); found || err != nil {
			t.Fatalf("%s: a probe for the withdrawn message gave %v, %v", name, found, err)
		}
		if _, err := send.Wait(ctx); !errors.Is(err, pml.ErrCancelled) {
			t.Errorf("%s: the send gave %v", name, err)
		}
	}
}

func TestASendThatIsCancelledDuringACutIsSavedAndSucceeds(t *testing.T) {
	ctx, engines := bounded(t), newJob(t, 2, nil)
	send := engines[1].World().Isend(make([]byte, 8<<20), pml.Layout{}, 0, 1, pml.Standard)
	cuts, err := quiesceBoth(ctx, engines, pml.CutOptions{Room: func(size int) ([]byte, func(), error) {
		send.Cancel()
		catchUp(ctx, t, engines)
		return make([]byte, size), nil, nil
	}})
	check(t, err)
	saved := 0
	check(t, cuts[0].Capture(func(pml.Envelope, []byte) error { saved++; return nil }))
	cuts[0].Resume()
	cuts[1].Resume()
	if _, err := send.Wait(ctx); err != nil || saved != 1 {
		t.Errorf("the send gave %v, and was saved %d times", err, saved)
	}
}

// catchUp returns when rank 0 has heard all that rank 1 has said so far.
func catchUp(ctx context.Context, t *testing.T, engines []*pml.Engine) {
	t.Helper()
	sent := engines[1].System().Send(ctx, nil, pml.Layout{}, 0, 0, pml.Standard)
	if _, err := engines[0].System().Recv(ctx, nil, pml.Layout{}, 1, 0); sent != nil || err != nil {
		t.Error(sent, err)
	}
}

func TestACutRefusesAnOrderThatItCannotKnow(t *testing.T) {
	for name, take := range map[string]func(*pml.Comm){
		"receive": func(c *pml.Comm) { <-c.Irecv(make([]byte, 1), pml.Layout{}, 1, pml.AnyTag).Done() },
		"matched probe": func(c *pml.Comm) {
			_, _, err := c.Claim(t.Context(), 1, pml.AnyTag)
			check(t, err)
		},
	} {
		engines := newJob(t, 2, nil)
		for _, tag := range []int{1, 2} {
			sendTag(t, engines[1].World(), tag)
			take(engines[0].World())
		}
		if tags, err := cutTags(t.Context(), engines); !errors.Is(err, pml.ErrInvalid) {
			t.Errorf("each taken by a %s of any tag before there was a checkpointer: got %v, %v", name, tags, err)
		}
	}
}

func TestRemovingACommunicatorDuringACutSparesItsOperations(t *testing.T) {
	ctx, engines := bounded(t), newJob(t, 2, nil)
	var comms [2]*pml.Comm
	for rank, e := range engines {
		var err error
		comms[rank], err = e.AddComm(e.World().ID().Child(0), []int{0, 1})
		check(t, err)
	}
	got := []byte{0}
	receive := comms[0].Irecv(got, pml.Layout{}, 1, 7)
	cuts, err := quiesceBoth(ctx, engines, pml.CutOptions{})
	check(t, err)
	send := comms[1].Isend([]byte{7}, pml.Layout{}, 0, 7, pml.Standard)
	comms[1].Remove()
	late := comms[1].Isend(nil, pml.Layout{}, 0, 8, pml.Standard)
	cuts[1].Resume()
	_, err = send.Wait(ctx)
	check(t, err)
	if _, err := late.Wait(ctx); !errors.Is(err, pml.ErrInvalid) {
		t.Errorf("a send after the removal gave %v", err)
	}
	catchUp(ctx, t, engines)
	comms[0].Remove()
	cuts[0].Resume()
	if _, done, err := receive.Test(); !done || err != nil || got[0] != 7 {
		t.Errorf("the receive gave %v, %v, %v", got, done, err)
	}
}

func TestACheckpointerRefusesWhatIsNil(t *testing.T) {
	engines := newJob(t, 2, nil)
	k, world := engines[0].Checkpointer(), engines[0].World()
	k.Exclude(nil)
	k.Exclude(engines[1].World()) // it is not this engine's, so the cut below still holds its message
	if err := k.Restore([]pml.Envelope{{Comm: world, Size: 1}}, nil, nil); !errors.Is(err, pml.ErrInvalid) {
		t.Errorf("Restore with no function gives %v", err)
	}
	if err := k.Restore(nil, nil, nil); err != nil {
		t.Errorf("Restore of nothing gives %v", err)
	}

	alone, err := engines[1].AddComm(world.ID().Child(1), []int{1})
	if err != nil {
		t.Fatal(err)
	}
	if err := engines[1].World().Send(t.Context(), nil, pml.Layout{}, 1, 0, pml.Standard); err != nil {
		t.Fatal(err)
	}
	cut, err := engines[1].Checkpointer().Quiesce(t.Context(), alone, pml.CutOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer cut.Resume()
	if err := cut.Capture(nil); !errors.Is(err, pml.ErrInvalid) {
		t.Errorf("Capture with no function gives %v", err)
	}
	held := 0
	err = cut.Capture(func(pml.Envelope, []byte) error {
		held++
		return nil
	})
	if err != nil || held != 1 {
		t.Errorf("the cut holds %d messages, %v", held, err)
	}
}

func TestARoomMayGiveMoreThanIsAskedButNotLess(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	freed := 0
	restore := func(given int) error {
		room := func(int) ([]byte, func(), error) { return make([]byte, given), func() { freed++ }, nil }
		return e.Checkpointer().Restore([]pml.Envelope{{Comm: e.World(), Size: 4}}, room, func(_ int, payload []byte) error {
			copy(payload, "abcdefgh")
			if len(payload) > 4 {
				return fmt.Errorf("the payload has %d bytes", len(payload))
			}
			return nil
		})
	}
	if err := restore(3); !errors.Is(err, pml.ErrInvalid) || freed != 1 {
		t.Fatalf("too little room gives %v, and is freed %d times", err, freed)
	}
	if err := restore(8); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, 4)
	if _, err := e.World().Recv(t.Context(), got, pml.Layout{}, 0, 0); err != nil || string(got) != "abcd" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAQuiesceThatIsRefusedCallsNoHook(t *testing.T) {
	e := newJob(t, 1, nil)[0]
	k := e.Checkpointer()
	cut, err := k.Quiesce(t.Context(), e.World(), pml.CutOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer cut.Resume()
	k.AddHooks(pml.Hooks{Before: func(context.Context) error {
		t.Error("the hook is called, and would wait for ever if it communicated")
		return nil
	}})
	for _, among := range []*pml.Comm{nil, e.World()} {
		if _, err := k.Quiesce(t.Context(), among, pml.CutOptions{}); !errors.Is(err, pml.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
}
