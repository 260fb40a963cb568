package ofi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// partner returns the card of the peer's rail that this one is paired with.
func (m *module) partner(peer btl.Peer) (wire.Card, error) {
	if len(peer.Cards) == 0 || len(peer.Cards) > btl.MaxRails {
		return wire.Card{}, fmt.Errorf("the peer has %d cards; the limit is %d", len(peer.Cards), btl.MaxRails)
	}
	theirs := make([]wire.Card, len(peer.Cards))
	for i, sealed := range peer.Cards {
		var err error
		if theirs[i], err = m.key.UnsealCard(sealed); err != nil {
			return wire.Card{}, fmt.Errorf("the peer's card: %w", err)
		}
	}
	own := m.cards[m.rail]
	if isLocal(own.Provider) && peer.Node != m.node {
		return wire.Card{}, errors.New("the shm provider does not reach another node")
	}
	var index int
	if int(m.self.Rank) < peer.Rank {
		index = match(m.cards, theirs)[m.rail]
	} else {
		index = slices.Index(match(theirs, m.cards), m.rail)
	}
	if index >= 0 {
		return theirs[index], nil
	}
	if slices.ContainsFunc(theirs, func(c wire.Card) bool { return mismatch(own, c) == nil }) {
		return wire.Card{}, errors.New("each of the peer's domains is paired with another of ours, or has an address that both machines have")
	}
	return wire.Card{}, mismatch(own, theirs[0])
}

// match returns, for each rail of the lower rank, one of the higher rank's or -1.
// Rails on the same network go first, and then the rest in order.
func match(low, high []wire.Card) []int {
	partners := slices.Repeat([]int{-1}, len(low))
	// An address that both machines have, such as a container bridge's, leads
	// each to itself.
	misleads := func(c wire.Card, others []wire.Card) bool {
		return slices.ContainsFunc(others, func(o wire.Card) bool { return c.Host != o.Host && c.IP.IsValid() && c.IP == o.IP })
	}
	for _, anyNetwork := range []bool{false, true} {
		for j, h := range high {
			for i, l := range low {
				free := partners[i] < 0 && !slices.Contains(partners, j)
				if free && (anyNetwork || l.Network == h.Network) && mismatch(l, h) == nil && !misleads(l, high) && !misleads(h, low) {
					partners[i] = j
				}
			}
		}
	}
	return partners
}

// mismatch says why two rails cannot reach each other, if that can be told.
func mismatch(own, other wire.Card) error {
	switch {
	case own.Provider != other.Provider:
		return fmt.Errorf("the peer uses provider %q, and this rank %q", other.Provider, own.Provider)
	case own.Format != other.Format:
		return errors.New("the peer has another kind of address")
	case own.Host == other.Host:
	case isLocal(own.Provider) || own.IP.IsLoopback() || other.IP.IsLoopback():
		return errors.New("the peer is on another machine, or in another network namespace")
	case own.IP.IsValid() && own.IP == other.IP:
		return fmt.Errorf("the peer's machine has the address %v too", own.IP)
	}
	return nil
}
