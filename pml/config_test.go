package pml

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

func TestAMismatchInACardIsNamedAndAddsNobody(t *testing.T) {
	for want, spoil := range map[string]func(card []byte) []byte{
		fmt.Sprint("wire version 99, and this one ", wire.Version): func(c []byte) []byte { c[0] = 99; return c },
		`rank 2 has the checksum setting "never", and this rank`:   func(c []byte) []byte { c[2] = byte(ChecksumNever); return c },
		"rank 2 has TLS on, and rank 0 has it auto":                func(c []byte) []byte { c[7] = 1; return c },
		"rank 2 is in a job of 9 ranks":                            func(c []byte) []byte { c[cardPrefix+2] = 9; return c },
		"bytes of credit; the limit is":                            func(c []byte) []byte { c[6] = 1; return c },
		"two cards are of rank 1":                                  func(c []byte) []byte { c[cardPrefix+1] = 1; return c },
		"card 2 of 2: malformed card":                              func(c []byte) []byte { return c[:len(c)-1] },
	} {
		r := newLoneRig(t, trustedRail, 0, 0)
		if err := r.AddPeers(cardOf(t, 1, 0), spoil(cardOf(t, 2, 0))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		r.expect(r.World().Isend(nil, Layout{}, 1, 0, Standard), ErrUnreachable)
	}
}

func FuzzAddPeers(f *testing.F) {
	f.Add(cardOf(f, 2, 0), cardOf(f, 2, 1))
	f.Add(cardOf(f, 1, 7), cardOf(f, 0, 1))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := newRig(t, trustedRail)
		for _, card := range [][]byte{first, second} {
			before := r.World().Irecv(nil, Layout{}, 1, 0)
			if err := r.AddPeers(card); err != nil && before.Ready() && r.peers.get(1).gone() == nil {
				t.Errorf("a card that was refused has ended a receive: %v", err)
			}
			for rank := range 3 {
				_, done, err := r.World().Isend(nil, Layout{}, rank, 0, Standard).Test()
				if rank == 0 && (!done || err != nil) || err != nil && !errors.Is(err, ErrUnreachable) {
					t.Errorf("a send to rank %d: %v, %v", rank, done, err)
				}
			}
		}
	})
}
