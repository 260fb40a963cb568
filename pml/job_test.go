package pml

import (
	"slices"
	"testing"
)

func TestAVerdictExplainsARankThatNoRailReaches(t *testing.T) {
	r := newRig(t, trustedRail)
	r.expect(r.World().Irecv(nil, Layout{}, 2, 0), ErrUnreachable)
	r.PeerFailed(2, 0, nil)
	r.expect(r.World().Irecv(nil, Layout{}, 2, 0), ErrPeerFailed)

	r = newRig(t, trustedRail)
	r.PeerLeft(2, 0)
	r.expect(r.World().Isend(nil, Layout{}, 2, 0, Standard), ErrPeerClosed)
}

func TestAVerdictThatComesBeforeTheCardBindsOnlyItsIncarnation(t *testing.T) {
	for incarnation, want := range []error{ErrPeerFailed, nil} {
		r := newRig(t, trustedRail)
		r.PeerFailed(2, 0, nil)
		r.Progress()
		if err := r.AddPeers(cardOf(t, 2, uint32(incarnation))); err != nil {
			t.Fatal(err)
		}
		r.expect(r.World().Isend(nil, Layout{}, 2, 0, Standard), want)
		if refused := slices.Contains(r.rail.removed, 2); refused != (want != nil) {
			t.Errorf("incarnation %d: refused by the rail: %v", incarnation, refused)
		}
	}
}

func TestASecondDeathOfARankMustBeAcknowledgedToo(t *testing.T) {
	r := newRig(t, trustedRail)
	if err := r.AddPeers(cardOf(t, 1, 1)); err != nil {
		t.Fatal(err)
	}
	r.World().AcknowledgeFailed()
	r.PeerFailed(1, 1, nil)
	r.Progress()
	r.expect(r.World().Irecv(nil, Layout{}, AnySource, 0), ErrPeerFailed)
}
