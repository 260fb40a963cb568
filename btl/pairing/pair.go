package pairing

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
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
type side [][]Endpoint

// A Route leads to one rail of a peer.
type Route struct {
	// Rail is the index of that rail's card among the peer's.
	Rail int
	// Addresses are those at which our rail may reach it, the likeliest first. There is
	// at least one.
	Addresses []netip.AddrPort
	// Local says that what is sent to those, or from them, stays within one [Host].
	Local bool
}

// Pair says which of a peer's rails r is paired with, or why none is. Both ends work from
// the same cards in the same order, and so agree. It does not trust the cards, and does
// not block.
func (r Rail) Pair(peer btl.Peer) (Route, error) {
	if r.cards == nil {
		return Route{}, errors.New("the rail was not made by pairing.Rails")
	}
	return route(r.cards, r.index, r.rank, peer)
}

func route(ours []card, rail, rank int, peer btl.Peer) (Route, error) {
	if len(peer.Cards) == 0 || len(peer.Cards) > btl.MaxRails {
		return Route{}, fmt.Errorf("the peer has %d cards, but must have from 1 to %d", len(peer.Cards), btl.MaxRails)
	}
	theirs := make([]card, len(peer.Cards))
	for i, b := range peer.Cards {
		var err error
		if theirs[i], err = decodeCard(b); err != nil {
			return Route{}, fmt.Errorf("the peer's card is damaged: %w", err)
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
		return Route{}, whyUnpaired(ours[rail], near[rail], far, oneHost)
	}

	r := Route{Rail: partner, Local: oneHost && stayLocal(near[rail], far[partner])}
	for _, e := range targets(near[rail], far[partner], oneHost) {
		r.Addresses = append(r.Addresses, e.addrPort())
	}
	return r, nil
}

// stayLocal reports whether two rails of one host reach each other without leaving it. The host's
// identity is no proof of that, since machines that were cloned while they ran have the same.
func stayLocal(these, those []Endpoint) bool {
	shared := func(a Endpoint) bool {
		return slices.ContainsFunc(those, func(b Endpoint) bool { return !a.Advertised && !b.Advertised && a.addr() == b.addr() })
	}
	leaves := func(e Endpoint) bool { return !e.addr().IsLoopback() }
	return slices.ContainsFunc(these, shared) || !slices.ContainsFunc(slices.Concat(these, those), leaves)
}

// targets returns the endpoints of a peer's rail that our rail may reach, the likeliest
// first. Advertised endpoints come first unless both ranks are behind one NAT, because
// from behind another NAT the peer's private addresses may belong to strangers.
func targets(near, far []Endpoint, oneHost bool) []Endpoint {
	closenessOf := func(e Endpoint) closeness { return closest(near, []Endpoint{e}, oneHost) }
	merit := func(e Endpoint) closeness {
		switch {
		case !e.Advertised:
			return closenessOf(e)
		case closenessOf(e) == sameAddress:
			return routed
		}
		return sameAddress
	}
	far = slices.DeleteFunc(far, func(e Endpoint) bool { return closenessOf(e) == unrelated })
	slices.SortStableFunc(far, func(a, b Endpoint) int { return cmp.Compare(merit(b), merit(a)) })
	if len(far) > 0 && !far[0].Advertised && closenessOf(far[0]) == sameAddress {
		return far[:1] // It is this host's own, so trying others could only add to its load.
	}
	return far
}

// usable leaves out the addresses that would lead a rank on another host back to its own
// host: loopback, and any address that both hosts have, such as a container bridge's.
func usable(cards, others []card, oneHost bool) side {
	misleads := func(e Endpoint) bool {
		return !oneHost && !e.Advertised && (e.addr().IsLoopback() || slices.ContainsFunc(others, func(c card) bool {
			return slices.ContainsFunc(c.endpoints, func(o Endpoint) bool { return !o.Advertised && o.addr() == e.addr() })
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
func outward(endpoints []Endpoint) []Endpoint {
	if first := slices.IndexFunc(endpoints, func(e Endpoint) bool { return e.Advertised }); first >= 0 {
		return endpoints[first:] // They come last on a card.
	}
	return endpoints
}

func closest(these, those []Endpoint, oneHost bool) closeness {
	best := unrelated
	for _, a := range these {
		for _, b := range those {
			switch {
			case a.addr() == b.addr():
				return sameAddress
			case a.Prefix.Contains(b.addr()) && (b.Advertised || b.Prefix.Contains(a.addr())),
				a.Advertised && b.Prefix.Contains(a.addr()):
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

func whyUnpaired(own card, near []Endpoint, far side, oneHost bool) error {
	switch {
	case len(near) == 0 && own.endpoints[0].addr().IsLoopback():
		return errLoopback
	case len(near) == 0:
		return fmt.Errorf("the peer's host has the address %v too", own.endpoints[0].addr())
	case !slices.ContainsFunc(far, func(f []Endpoint) bool { return closest(outward(near), outward(f), oneHost) != unrelated }):
		return errNoMatch
	}
	return errTaken
}
