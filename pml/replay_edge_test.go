package pml

import (
	"errors"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
)

// newReplayRig returns a rig whose outcomes rank 1 holds, and has acknowledged.
func newReplayRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, trustedRail)
	r.replay = newReplayer(r.Engine, replay.Config{Memory: 1 << 30, GiveUp: func(error) {}})
	r.Checkpointer()
	r.replay.records.holder = r.replay.with(1)
	return r
}

func (r *rig) notice(n notice) {
	h := r.header(kindReplay)
	for i, word := range [...]uint64{uint64(n.kind) | uint64(n.epoch)<<32, n.a, n.b, n.c} {
		h.putU64(atNotice+8*i, word)
	}
	r.arrive(h, nil)
}

func TestSenselessNoticesEndTheJob(t *testing.T) {
	for name, n := range map[string]notice{
		"an acknowledgement of too much":   {kind: noticeSecured, c: 1},
		"a checkpoint in the future":       {kind: noticeWelcome, epoch: 1, a: 1<<32 | 2},
		"a checkpoint before Restore":      {kind: noticeWelcome, epoch: 3, a: 2<<32 | 1},
		"an earlier life of a first life":  {kind: noticeMark, b: 1},
		"a hole in a life that never was":  {kind: noticeHole},
		"a kind that no rank has heard of": {kind: 1 << 31},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplayRig(t)
			r.notice(n)
			if err := r.replay.failure; !errors.Is(err, replay.ErrImpossible) || !strings.Contains(err.Error(), "broke the protocol") {
				t.Errorf("it has given up for: %v", err)
			}
		})
	}
}

func TestAskingForMoreIsInVainWhileThereAreSpareCarriers(t *testing.T) {
	r := newReplayRig(t)
	r.notice(notice{kind: noticeMore})
	if to := r.replay.with(1); to.asked != 0 || r.replay.failure != nil {
		t.Errorf("%d more carriers are allowed, and it has given up for: %v", to.asked, r.replay.failure)
	}
}

// A program that never saves may make and free communicators for ever.
func TestLanesAreBoundedWithNoCheckpoint(t *testing.T) {
	r := newReplayRig(t)
	for n := range uint64(maxLanes + 10) {
		c, err := r.AddComm(worldID.Child(n), []int{0, 1})
		if err != nil {
			t.Fatal(err)
		}
		received := c.Irecv(nil, Layout{}, 1, 0)
		r.granted += entryCost
		h := r.header(kindEager)
		h.putU64(atComm, uint64(c.id))
		h.putU32(atTag, loggedTag)
		r.arrive(h, nil)
		r.expect(received, nil)
		r.expect(c.Isend(nil, Layout{}, 1, 0, Standard), nil)
		c.Remove()
	}
	if to := r.replay.with(1); len(to.sent) > maxLanes || len(to.heard) > maxLanes {
		t.Errorf("it remembers %d lanes to the peer, and %d from it", len(to.sent), len(to.heard))
	}
	if r.replay.forbidden == nil || r.replay.failure != nil {
		t.Errorf("replay is ruled out for: %v; it has given up for: %v", r.replay.forbidden, r.replay.failure)
	}
}
