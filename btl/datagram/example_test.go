package datagram_test

import (
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/datagram"
)

// Rank 0 sends a frame to rank 1, which takes it only while rank 0 is its peer.
func Example() {
	var sealers [2]*datagram.Sealer
	for rank := range sealers {
		s, err := datagram.NewSealer(&btl.Config{Rank: rank, Size: 2, Key: [32]byte{1, 2, 3}}, 0, 1232-datagram.Overhead)
		if err == nil {
			err = s.Add(btl.Peer{Rank: 1 - rank}, 0)
		}
		if err != nil {
			log.Panic(err)
		}
		sealers[rank] = s
	}

	b, err := sealers[0].Seal(nil, 1, &btl.Frame{Header: []byte("header"), Payload: []byte("payload")})
	if err != nil {
		log.Panic(err)
	}
	from, header, payload, err := sealers[1].Open(b)
	fmt.Println(from, string(header), string(payload), err)

	sealers[1].Remove(0)
	_, _, _, err = sealers[1].Open(b)
	fmt.Println(err)
	// Output:
	// 0 header payload <nil>
	// a datagram from rank 0 (incarnation 0, rail 0), which has not been added
}
