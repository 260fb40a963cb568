package stream_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/stream"
)

// A whole transport over Unix sockets. A real one would pass it to btl.Register
// from an init function.
func ExampleNew() {
	dir, err := os.MkdirTemp("", "unix")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	unix := btl.Transport{
		Name: "unix",
		Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
			listener, err := net.Listen("unix", filepath.Join(dir, strconv.Itoa(cfg.Rank)))
			if err != nil {
				return nil, err
			}
			module, err := stream.New(cfg, stream.Config{
				Listener: listener,
				Dial: func(ctx context.Context, path string) (net.Conn, error) {
					return new(net.Dialer).DialContext(ctx, "unix", path)
				},
				Info: btl.Info{Priority: btl.PriorityNetwork + 1, Intact: true},
			})
			if err != nil {
				return nil, err
			}
			return []btl.Module{module}, nil
		},
	}

	modules, err := unix.Open(context.Background(), &btl.Config{Rank: 0, Size: 2})
	if err != nil {
		log.Panic(err)
	}
	defer modules[0].Close()
	fmt.Println(modules[0].Info().Delivery)
	// Output: sound
}
