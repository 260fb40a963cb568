package stress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// A network is a choice of transports, and a way to start ranks on them.
type network struct {
	name       string
	transports []func() btl.Transport
	faults     string
	needsLinux bool
	start      func(ctx context.Context, ranks int, fn func(context.Context, *mpi.Comm) error, opts ...mpi.Option) error
}

const faults = "drop=0.01,dup=0.01,reorder=0.02,corrupt=0.005,delay=0.01,error=0.0002,lag=2ms"

var networks = []network{
	{name: "local", transports: []func() btl.Transport{self.Group}, start: mpi.RunLocal},
	{name: "shm", transports: []func() btl.Transport{shm.Transport}, needsLinux: true, start: mpi.RunLocal},
	{name: "tcp", transports: []func() btl.Transport{tcp.Transport}, start: mpi.RunLocal},
	{name: "faulty", transports: []func() btl.Transport{tcp.Transport}, faults: faults, start: mpi.RunLocal},
	{name: "root", transports: everyRail(), start: meetAtRoot},
}

func everyRail() []func() btl.Transport {
	if runtime.GOOS != "linux" {
		return []func() btl.Transport{tcp.Transport}
	}
	return []func() btl.Transport{shm.Transport, tcp.Transport}
}

// meetAtRoot is RunLocal for ranks that have no launcher, and so watch each other. They
// are on two pretended nodes. fn must close its runtime.
func meetAtRoot(ctx context.Context, ranks int, fn func(context.Context, *mpi.Comm) error, opts ...mpi.Option) error {
	address, err := reserveAddress()
	if err != nil {
		return err
	}
	errs := make([]error, ranks)
	var running sync.WaitGroup
	for rank := range ranks {
		running.Go(func() {
			own := []mpi.Option{mpi.WithRoot(address, rank, ranks, "stress at "+address), mpi.WithNode(fmt.Sprint("node", rank%2))}
			rt, err := mpi.Init(ctx, slices.Concat(opts, own)...)
			if err == nil {
				err = fn(ctx, rt.World())
			}
			errs[rank] = err
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// reserveAddress returns a free address on loopback. It leaves a connection in TIME_WAIT
// there, so that the system gives the port to nobody else meanwhile.
func reserveAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer l.Close()
	client, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return "", err
	}
	defer client.Close()
	server, err := l.Accept()
	if err != nil {
		return "", err
	}
	return l.Addr().String(), server.Close()
}
