package rma

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// AllocateShared returns a window on new memory that every rank addresses. The parts lie one after
// another. If padded, this rank's is followed by a gap, so that the next starts a cache line.
func AllocateShared(ctx context.Context, c Config, padded bool) (*Window, error) {
	var tooLarge error
	if c.Size > maxAllocation/c.Comm.Size() {
		tooLarge = fault.New(abi.ERR_NO_MEM, "%d bytes are asked for, and the limit is %d among all the ranks", c.Size, maxAllocation)
	}
	parts, err := c.meet(ctx, tooLarge)
	if err != nil {
		return nil, err
	}
	room := c.Size
	if padded {
		room = roundUp(room, leastAlignment)
	}
	inner, err := mpi.NewSharedWindow[byte](ctx, c.Comm, room)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return c.shareFile(ctx, parts, padded)
	case errors.Is(err, mpi.ErrInvalid):
		return nil, fault.New(abi.ERR_RMA_SHARED, "the ranks cannot share memory; use a communicator from MPI_Comm_split_type (%v)", err)
	case err != nil:
		return nil, err
	}
	return c.open(ctx, inner, parts, func(rank int) []byte { return inner.Shared(rank)[:parts[rank].Size] })
}

// A fileName tells the other processes of a node how to open a file that has no path.
type fileName struct {
	Process, Descriptor int
	Device, Inode       uint64
}

// shareFile is AllocateShared for ranks on one node whose transports map nothing, as with tcp alone.
// Rank 0 makes a file in memory, which goes when the last rank has unmapped it or ended.
func (c Config) shareFile(ctx context.Context, parts []part, padded bool) (*Window, error) {
	// The ranks must agree on the layout, so rank 0's hint counts.
	pad := []bool{padded}
	if err := mpi.Bcast(ctx, c.Comm, pad, 0); err != nil {
		return nil, err
	}
	starts, total := make([]int, len(parts)), 0
	for rank, p := range parts {
		starts[rank] = total
		total += p.Size
		if pad[0] {
			total = roundUp(total, leastAlignment)
		}
	}
	whole, err := c.mapTogether(ctx, max(total, 1))
	if err != nil {
		return nil, err
	}
	memory := func(rank int) []byte { return whole[starts[rank]:][:parts[rank].Size] }
	w, err := c.expose(ctx, parts, memory(c.Comm.Rank()))
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(whole))
	}
	w.memory, w.release = memory, func() error { return unix.Munmap(whole) }
	return w, nil
}

// mapTogether is collective, and returns the same memory at every rank.
func (c Config) mapTogether(ctx context.Context, size int) (whole []byte, err error) {
	name := make([]fileName, 1)
	if c.Comm.Rank() == 0 {
		var file *os.File
		file, name[0], err = createFile(size)
		if file != nil {
			defer file.Close() // By then every rank has mapped it.
		}
	}
	if _, err := c.meet(ctx, err); err != nil {
		return nil, err
	}
	if err := mpi.Bcast(ctx, c.Comm, name, 0); err != nil {
		return nil, err
	}
	whole, err = name[0].mmap(size)
	if err != nil {
		err = fault.New(abi.ERR_RMA_SHARED, "the memory of rank 0 cannot be mapped (%v); add shm to RAILYARD_TRANSPORTS", err)
	}
	if _, err := c.meet(ctx, err); err != nil {
		_ = unix.Munmap(whole) // It fails only if there is no mapping.
		return nil, err
	}
	return whole, nil
}

func createFile(size int) (*os.File, fileName, error) {
	// The file gets its pages as they are touched, so nothing else would refuse an absurd size.
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil && uint64(size)/uint64(system.Unit) > system.Totalram+system.Totalswap {
		return nil, fileName{}, fault.New(abi.ERR_NO_MEM, "%d bytes are more than this machine has", size)
	}
	fd, err := unix.MemfdCreate("railyard-window", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fileName{}, fault.New(abi.ERR_RMA_SHARED, "no file can be made in memory: %v", err)
	}
	file := os.NewFile(uintptr(fd), "window")
	var stat unix.Stat_t
	err = errors.Join(file.Truncate(int64(size)), unix.Fstat(fd, &stat))
	return file, fileName{os.Getpid(), fd, stat.Dev, stat.Ino}, err
}

func (n fileName) mmap(size int) ([]byte, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", n.Process, n.Descriptor)
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return nil, err
	}
	if stat.Dev != n.Device || stat.Ino != n.Inode {
		return nil, errors.New("it is in another namespace of processes")
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}
