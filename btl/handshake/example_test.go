package handshake_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/railyard-mpi/railyard/btl/handshake"
)

// Rank 1 admits rank 0, and turns everyone else away.
func Example() {
	key := [32]byte{1, 2, 3} // A transport has this from btl.Config.Key.
	self := handshake.Identity{Rank: 1}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	acceptor := &handshake.Acceptor{Key: key, Self: self, Handle: func(ctx context.Context, r *handshake.Request) {
		if r.From != (handshake.Identity{Rank: 0}) {
			r.Refuse(ctx, handshake.Refusal{Reason: "it has not been added yet", Retry: true})
			return
		}
		defer r.Conn.Close() // A transport would keep it, and carry frames on it.
		if _, err := r.Admit(ctx, 0); err != nil {
			log.Print(err)
		}
	}}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- acceptor.Serve(ctx, listener) }()

	call := func(rank int, key [32]byte) error {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = handshake.Dial(ctx, conn, key, handshake.Hello{From: handshake.Identity{Rank: rank}, To: self})
		return err
	}
	fmt.Println(call(0, key))
	fmt.Println(call(2, key))
	fmt.Println(call(0, [32]byte{9}))

	stop()
	if err := <-served; err != nil {
		log.Panic(err)
	}
	// Output:
	// <nil>
	// refused: it has not been added yet
	// handshake: the other end has the wrong secret, or belongs to another job
}
