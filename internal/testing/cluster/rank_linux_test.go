package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// roleVariable makes the test binary play a part instead of running tests.
const roleVariable = "CLUSTER_TEST_ROLE"

// marker fills the payloads that a capture is searched for.
const marker = "<in plain sight>"

func TestMain(m *testing.M) {
	role, argument, _ := strings.Cut(os.Getenv(roleVariable), ":")
	number, _ := strconv.Atoi(argument)
	switch role {
	case "":
		m.Run()
	case "exchange": // as the user of that number, if there is one
		if err := syscall.Setuid(cmp.Or(number, os.Getuid())); err != nil {
			log.Fatal(err)
		}
		mpi.Main(exchange)
	case "stripe":
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
			if err := stripe(ctx, world, number); err != nil {
				return err
			}
			return exchange(ctx, world)
		})
	case "starve":
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error { return starve(ctx, world, number) })
	case "collectives":
		mpi.Main(collectives)
	case "solve":
		mpi.Main(solveSlowlyAtFirst)
	case "gated":
		mpi.Main(solveBetweenGates)
	case "end":
		mpi.Main(func(ctx context.Context, world *mpi.Comm) error { return endLast(ctx, world, argument) })
	case "measure":
		mpi.Main(measure)
	}
}

// exchange trades a short and a long message with each other rank, and prints a
// line "to RANK by RAIL" for each rail that carried frames.
func exchange(ctx context.Context, world *mpi.Comm) error {
	payload := func(from, to, size int) []byte {
		return append(bytes.Repeat([]byte(marker), size/len(marker)), byte(from), byte(to))
	}
	me, n := world.Rank(), world.Size()
	for _, size := range []int{64, 600 << 10} {
		for step := 1; step < n; step++ {
			to, from := (me+step)%n, (me+n-step)%n
			want := payload(from, me, size)
			got := make([]byte, len(want))
			if _, err := mpi.Sendrecv(ctx, world, payload(me, to, size), to, 0, got, from, 0); err != nil {
				return err
			}
			if !bytes.Equal(got, want) {
				return fmt.Errorf("%d bytes from rank %d arrived changed", size, from)
			}
		}
	}
	for peer := range n {
		for _, path := range world.Runtime().Paths(peer) {
			if peer != me && path.FramesSent > 0 {
				fmt.Printf("to %d by %s\n", peer, path.Rail)
			}
		}
	}
	return world.Barrier(ctx)
}

// stripe has rank 0 send long messages to rank 1 until so many rails have carried
// some. One message would not show that: it may be gone before the second has connected.
func stripe(ctx context.Context, world *mpi.Comm, rails int) (err error) {
	const more, enough, most = 0, 1, 2000
	buf := make([]byte, 600<<10)
	if world.Rank() == 1 {
		for status := (mpi.Status{Tag: more}); status.Tag == more && err == nil; {
			status, err = mpi.Recv(ctx, world, buf, 0, mpi.AnyTag)
		}
		return err
	}
	unused := func(p mpi.PathState) bool { return p.FramesSent == 0 }
	for range most {
		if len(slices.DeleteFunc(world.Runtime().Paths(1), unused)) >= rails {
			break
		}
		if err := mpi.Send(ctx, world, buf, 1, more); err != nil {
			return err
		}
	}
	return mpi.Send(ctx, world, buf[:0], 1, enough)
}

// starve leaves rank 0 only so many free descriptors before it first meets the
// others.
func starve(ctx context.Context, world *mpi.Comm, spare int) error {
	if world.Rank() != 0 {
		_, err := mpi.Recv(ctx, world, []byte{}, mpi.AnySource, 0)
		time.Sleep(watchdog) // so that it is rank 0 that ends the job, and says why
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}); err != nil {
		return err
	}
	var held []int
	for fd, err := syscall.Dup(0); err == nil; fd, err = syscall.Dup(0) {
		held = append(held, fd)
	}
	for _, fd := range held[:spare] {
		syscall.Close(fd)
	}
	for peer := 1; peer < world.Size(); peer++ {
		if err := mpi.Ssend(ctx, world, []byte{}, peer, 0); err != nil {
			return err
		}
	}
	return errors.New("the descriptors were enough")
}

// collectives checks an allreduce and an alltoall.
func collectives(ctx context.Context, world *mpi.Comm) error {
	me, n := world.Rank(), world.Size()
	if err := sumRanks(ctx, world); err != nil {
		return err
	}
	send, got, want := make([]int, n), make([]int, n), make([]int, n)
	for peer := range n {
		send[peer], want[peer] = me*n+peer, peer*n+me
	}
	if err := mpi.Alltoall(ctx, world, send, got); err != nil {
		return err
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("the alltoall gave %v", got)
	}
	return nil
}

func sumRanks(ctx context.Context, world *mpi.Comm) error {
	sum := []int{world.Rank()}
	if err := mpi.Allreduce(ctx, world, sum, sum, mpi.Sum); err != nil {
		return err
	}
	if n := world.Size(); sum[0] != n*(n-1)/2 {
		return fmt.Errorf("the ranks of %d add up to %d", n, sum[0])
	}
	return nil
}

// measure prints the mean of what the ranks hold after a barrier: resident KiB,
// private KiB and descriptors.
func measure(ctx context.Context, world *mpi.Comm) error {
	if err := world.Barrier(ctx); err != nil {
		return err
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	held := []float64{0, 0, float64(len(descriptors) - 1)}
	for i, field := range []string{"VmRSS:", "RssAnon:"} {
		_, rest, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(rest, &held[i]); err != nil {
			return fmt.Errorf("%s %w", field, err)
		}
	}
	if err := mpi.Allreduce(ctx, world, held, held, mpi.Sum); err != nil || world.Rank() != 0 {
		return err
	}
	n := float64(world.Size())
	fmt.Println(held[0]/n, held[1]/n, held[2]/n)
	return nil
}
