package tcprail

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
)

// A closeness says how likely two addresses are to reach each other. More is better.
type closeness int

const (
	unrelated closeness = iota
	routed
	sameSubnet
	sameAddress
)

// A side is one rank's rails, each with the endpoints that the other rank can use.
type side [][]endpoint

// route says which of a peer's rails our rail is paired with, and where to dial it.
// Both ends work from the same cards in the same order, and so agree.
func route(ours []card, rail, rank int, peer btl.Peer) (stream.Route, error) {
	if len(peer.Cards) == 0 || len(peer.Cards) > btl.MaxRails {
		return stream.Route{}, fmt.Errorf("the peer has %d cards, but must have from 1 to %d", len(peer.Cards), btl.MaxRails)
	}
	theirs := make([]card, len(peer.Cards))
	for i, b := range peer.Cards {
		var err error
		if theirs[i], err = decodeCard(b); err != nil {
			return stream.Route{}, fmt.Errorf("the peer's card is damaged: %w", err)
		}
	}
	oneHost := ours[0].host == theirs[0].host
	near, far := usable(ours, theirs, oneHost), usable(theirs, ours, oneHost)
	var partner int
	if rank < peer.Rank {
		partner = pair(near, far, oneHost)[rail]
	} else {
		partner = slices.Index(pair(far, near, oneHost), rail)
	}
	if partner < 0 {
		return stream.Route{}, whyUnpaired(ours[rail], near[rail], far, oneHost)
	}

	r := stream.Route{Rail: partner}
	for _, e := range targets(near[rail], far[partner], oneHost) {
		r.Addresses = append(r.Addresses, e.String())
	}
	return r, nil
}

// targets returns the endpoints of a peer's rail that our rail may reach, the likeliest
// first. Advertised endpoints come first unless both ranks are behind one NAT, because
// from behind another NAT the peer's private addresses may belong to strangers.
func targets(near, far []endpoint, oneHost bool) []endpoint {
	closenessOf := func(e endpoint) closeness { return closest(near, []endpoint{e}, oneHost) }
	merit := func(e endpoint) closeness {
		switch {
		case !e.advertised:
			return closenessOf(e)
		case closenessOf(e) == sameAddress:
			return routed
		}
		return sameAddress
	}
	far = slices.DeleteFunc(far, func(e endpoint) bool { return closenessOf(e) == unrelated })
	slices.SortStableFunc(far, func(a, b endpoint) int { return cmp.Compare(merit(b), merit(a)) })
	if len(far) > 0 && !far[0].advertised && closenessOf(far[0]) == sameAddress {
		return far[:1] // It is this host's own, so trying others could only add to its load.
	}
	return far
}

// usable leaves out the addresses that would lead a rank on another host back to its own
// host: loopback, and any address that both hosts have, such as a container bridge's.
func usable(cards, others []card, oneHost bool) side {
	misleads := func(e endpoint) bool {
		return !oneHost && !e.advertised && (e.addr().IsLoopback() || slices.ContainsFunc(others, func(c card) bool {
			return slices.ContainsFunc(c.endpoints, func(o endpoint) bool { return !o.advertised && o.addr() == e.addr() })
		}))
	}
	s := make(side, len(cards))
	for i, c := range cards {
		s[i] = slices.DeleteFunc(slices.Clone(c.endpoints), misleads)
	}
	return s
}

// pair returns, for each rail of the lower rank, the higher rank's rail or -1. The
// closest rails are paired first, and among equals the rails go in order.
func pair(low, high side, oneHost bool) []int {
	partners := slices.Repeat([]int{-1}, len(low))
	for want := sameAddress; want > unrelated; want-- {
		for i := range low {
			for j := range high {
				if partners[i] < 0 && !slices.Contains(partners, j) && closest(outward(low[i]), outward(high[j]), oneHost) == want {
					partners[i] = j
				}
			}
		}
	}
	return partners
}

// outward returns a rail's advertised endpoints, or all if it has none. The subnet
// behind a NAT says nothing of who is near.
func outward(endpoints []endpoint) []endpoint {
	if first := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.advertised }); first >= 0 {
		return endpoints[first:] // They come last on a card.
	}
	return endpoints
}

func closest(these, those []endpoint, oneHost bool) closeness {
	best := unrelated
	for _, a := range these {
		for _, b := range those {
			switch {
			case a.addr() == b.addr():
				return sameAddress
			case a.prefix.Contains(b.addr()) && (b.advertised || b.prefix.Contains(a.addr())),
				a.advertised && b.prefix.Contains(a.addr()):
				best = sameSubnet
			case oneHost || a.addr().Is4() == b.addr().Is4():
				best = max(best, routed)
			}
		}
	}
	return best
}

var (
	errLoopback = errors.New("loopback does not reach another machine or network namespace")
	errTaken    = errors.New("each of the peer's rails that would do is paired with another of ours")
	errNoMatch  = errors.New("the peer has no address of this rail's IP version, other than loopback and those that this host has too")
)

func whyUnpaired(own card, near []endpoint, far side, oneHost bool) error {
	switch {
	case len(near) == 0 && own.endpoints[0].addr().IsLoopback():
		return errLoopback
	case len(near) == 0:
		return fmt.Errorf("the peer's host has the address %v too", own.endpoints[0].addr())
	case !slices.ContainsFunc(far, func(f []endpoint) bool { return closest(outward(near), outward(f), oneHost) != unrelated }):
		return errNoMatch
	}
	return errTaken
}
