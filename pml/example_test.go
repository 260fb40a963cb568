package pml_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
)

// Two ranks exchange cards, and then a message.
func Example() {
	ctx, local := context.Background(), []bml.Use{{Transport: self.Group()}}
	var engines [2]*pml.Engine
	for rank := range engines {
		e, err := pml.New(ctx, pml.Config{Rails: bml.Config{Rank: rank, Size: 2, Secret: []byte("secret"), Transports: local}})
		if err != nil {
			log.Fatal(err)
		}
		engines[rank] = e
	}
	a, b := engines[0], engines[1]
	if err := errors.Join(a.AddPeers(b.Card()), b.AddPeers(a.Card())); err != nil {
		log.Fatal(err)
	}

	if err := a.World().Send(ctx, []byte("hello"), pml.Layout{}, 1, 7, pml.Standard); err != nil {
		log.Fatal(err)
	}
	buf := make([]byte, 64)
	status, err := b.World().Recv(ctx, buf, pml.Layout{}, pml.AnySource, pml.AnyTag)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s from rank %d, with tag %d\n", buf[:status.Count], status.Source, status.Tag)
	fmt.Println(a.Close(ctx), b.Close(ctx))
	// Output:
	// hello from rank 0, with tag 7
	// <nil> <nil>
}

// A matched probe learns a message's length before it is received.
func ExampleComm_Claim() {
	ctx := context.Background()
	e, err := pml.New(ctx, pml.Config{Rails: bml.Config{
		Size: 1, Secret: []byte("secret"), Transports: []bml.Use{{Transport: self.Transport()}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	e.World().Isend([]byte("of any length"), pml.Layout{}, 0, 0, pml.Standard).Detach()

	message, status, err := e.World().Claim(ctx, pml.AnySource, pml.AnyTag)
	if err != nil {
		log.Fatal(err)
	}
	buf := make([]byte, status.Count)
	_, err = message.Irecv(buf, pml.Layout{}).Wait(ctx)
	fmt.Println(string(buf), errors.Join(err, e.Close(ctx)))
	// Output: of any length <nil>
}
