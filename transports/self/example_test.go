package self_test

import (
	"context"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/self"
)

// Only the ranks that open one group reach each other.
func ExampleGroup() {
	open := func(group btl.Transport, rank int) btl.Module {
		modules, err := group.Open(context.Background(), &btl.Config{Rank: rank, Size: 3})
		if err != nil {
			log.Fatal(err)
		}
		return modules[0]
	}
	ours, theirs := self.Group(), self.Group()
	a, b, c := open(ours, 0), open(ours, 1), open(theirs, 2)
	a.Start(nil) // it sends nothing here, and so needs no sink

	reach := a.AddPeers([]btl.Peer{{Rank: 1, Cards: [][]byte{b.Card()}}, {Rank: 2, Cards: [][]byte{c.Card()}}})
	fmt.Println(reach.Bits.Test(0), reach.Reasons[1])
	// Output: true not in this process
}
