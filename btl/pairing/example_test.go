package pairing_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/pairing"
)

// Two ranks have the same two subnets, on interfaces that come in opposite orders.
func Example() {
	railsAt := func(rank int, addresses ...string) []pairing.Rail {
		var endpoints [][]pairing.Endpoint
		for _, address := range addresses {
			endpoints = append(endpoints, []pairing.Endpoint{{Prefix: netip.MustParsePrefix(address), Port: 40000}})
		}
		rails, err := pairing.Rails(rank, endpoints)
		if err != nil {
			log.Panic(err)
		}
		return rails
	}
	ours, theirs := railsAt(0, "10.0.1.1/24", "10.0.2.1/24"), railsAt(1, "10.0.2.2/24", "10.0.1.2/24")

	// The stack gives each module such a peer, in AddPeers.
	peer := btl.Peer{Rank: 1, Cards: [][]byte{theirs[0].Card(), theirs[1].Card()}}
	for i, rail := range ours {
		route, err := rail.Pair(peer)
		if err != nil {
			log.Panic(err)
		}
		fmt.Println("rail", i, "talks to rail", route.Rail, "at", route.Addresses[0])
	}
	// Output:
	// rail 0 talks to rail 1 at 10.0.1.2:40000
	// rail 1 talks to rail 0 at 10.0.2.2:40000
}
