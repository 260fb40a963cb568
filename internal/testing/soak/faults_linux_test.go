package soak

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/faulty"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// railOptions joins the nodes by two rails on loopback: tcp as it is, and tcp with
// every fault injected. Within a node shm is left alone, since injecting faults
// would turn its remote memory off.
func railOptions(seed uint64) []mpi.Option {
	lossy := faulty.Wrap(tcp.Transport(), faulty.Plan{
		Drop: 0.003, Dup: 0.003, Reorder: 0.003, Corrupt: 0.003, Delay: 0.003, Silence: 0.0001, Error: 0.0005, Seed: seed,
	})
	lossy.Name = "lossy"
	return []mpi.Option{
		mpi.WithEnv(append(os.Environ(), "RAILYARD_LOG=error")), // each fault is worth a warning
		mpi.WithPlugin(lossy), mpi.WithTransports("shm", "lossy", "tcp"), mpi.WithInterfaces("lo"),
	}
}

// breakConnections shuts down one of this process's TCP connections now and then,
// until ctx ends, and returns how many.
func breakConnections(ctx context.Context) (broken uint64) {
	for {
		select {
		case <-ctx.Done():
			return broken
		case <-time.After(rand.N(2 * time.Second)):
		}
		open, _ := os.ReadDir("/proc/self/fd") // then nothing breaks, which fails the test
		for _, i := range rand.Perm(len(open)) {
			if fd, err := strconv.Atoi(open[i].Name()); err == nil && breakConnection(fd) {
				broken++
				break
			}
		}
	}
}

// breakConnection works on a copy of fd, whose number may pass to another file at any time.
func breakConnection(fd int) (wasOne bool) {
	if _, err := unix.Getpeername(fd); err != nil {
		return false // closing a copy of a file would drop its locks
	}
	fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	switch peer, _ := unix.Getpeername(fd); peer.(type) {
	case *unix.SockaddrInet4, *unix.SockaddrInet6:
		return unix.Shutdown(fd, unix.SHUT_RDWR) == nil
	}
	return false
}
