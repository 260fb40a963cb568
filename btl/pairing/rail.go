// Package pairing decides which of a rank's rails on IP networks talks to which of a
// peer's, so that both ends choose the same pairs without a word between them.
//
// A transport listens on the [Dialable] addresses of its interfaces, taken in the order
// of [GatewaysFirst], and gives the endpoints to [Rails]. Each module then publishes its
// [Rail.Card], and calls [Rail.Pair] for each peer that it is asked to add.
//
// # Which rail talks to which
//
// Each rail is paired with at most one of a peer's: first with one on the same subnet,
// and then the leftovers with each other, in order, in the hope of a route. A rail behind
// NAT is paired by its advertised addresses alone. Loopback, and any address that both
// hosts have, such as a container bridge's, is used only within one [Host].
//
// A pair is a guess: an address may lead nowhere, or to a stranger. Packages
// btl/handshake and btl/datagram make sure of who answers.
package pairing

import (
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
)

// A Rail is one of a rank's rails, as it knows the others. It never changes.
type Rail struct {
	cards       []card // of all the rank's rails
	index, rank int
}

// Rails returns a rail for each list of endpoints. The transport's Open must return
// their modules in this order.
func Rails(rank int, endpoints [][]Endpoint) ([]Rail, error) {
	if len(endpoints) == 0 || len(endpoints) > btl.MaxRails {
		return nil, fmt.Errorf("pairing: there are %d rails, but must be from 1 to %d", len(endpoints), btl.MaxRails)
	}
	cards, rails, host := make([]card, len(endpoints)), make([]Rail, len(endpoints)), Host()
	for i, list := range endpoints {
		ordered, err := ownFirst(list)
		if err != nil {
			return nil, fmt.Errorf("pairing: rail %d: %w", i, err)
		}
		cards[i], rails[i] = card{host, ordered}, Rail{cards, i, rank}
	}
	return rails, nil
}

// ownFirst checks a rail's endpoints, and returns them as a peer will read them from its card.
func ownFirst(endpoints []Endpoint) ([]Endpoint, error) {
	var own, advertised []Endpoint
	for _, e := range endpoints {
		if e.Advertised {
			e = advertisedAt(e.addr(), e.Port)
			advertised = append(advertised, e)
		} else {
			own = append(own, e)
		}
		if !unicast(e.Prefix) || e.Port == 0 {
			return nil, fmt.Errorf("a peer cannot dial %v", e)
		}
	}
	if len(own) == 0 || len(own) > MaxOwn || len(advertised) > MaxAdvertised {
		return nil, fmt.Errorf("it has %d addresses of its own and advertises %d; the limits are 1 to %d, and %d",
			len(own), len(advertised), MaxOwn, MaxAdvertised)
	}
	return append(own, advertised...), nil
}

// Card returns the rail's address card, which has at most 257 bytes.
func (r Rail) Card() []byte {
	if r.cards == nil {
		return nil
	}
	return r.cards[r.index].encode()
}

// Host identifies this process's network stack: a machine's boot, and a namespace in it.
// Two processes with the same one reach each other over loopback.
func Host() [16]byte { return thisHost() }
