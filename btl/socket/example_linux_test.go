package socket_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"

	"github.com/railyard-mpi/railyard/btl/socket"
)

// A detached connection is read and written by calls that never block.
func Example() {
	listener, err := socket.Listen(context.Background(), net.ListenConfig{}, "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	peer, err := listener.Accept()
	if err != nil {
		log.Panic(err)
	}
	defer peer.Close()

	fd, err := socket.Detach(conn)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(fd.Read(nil, make([]byte, 64))) // Nothing has come.
	fmt.Println(fd.Write([]byte("header "), []byte("payload")))
	fd.Close()

	got, err := io.ReadAll(peer)
	fmt.Println(string(got), err)
	// Output:
	// 0 <nil>
	// 14 <nil>
	// header payload <nil>
}
