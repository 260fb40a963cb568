package core

import (
	"sync"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/reduce"
	"github.com/railyard-mpi/railyard/mpi"
)

// A collective is one call, from the checking of its arguments until its request is freed. A call's
// method describes it (collective_move.go, collective_neighbor.go and collective_reduce.go) in
// regions of the program's memory (collective_region.go), and then runs it in one of the three forms.
//
// The first error of the description stays in err, and makes the later steps do nothing. Package mpi
// revokes the communicator for some bad arguments, so those are all refused here first.
//
// Ranks may give different datatypes for the same data, so whatever does not reduce moves bytes.
type collective struct {
	l    *Library
	comm *Comm
	// on is the communicator that carries it: comm's, or for a persistent one a branch of that.
	on      *mpi.Comm
	pattern *pattern // nil if it reduces
	root    int
	// inter is set on an intercommunicator, where the peers are the other group.
	inter bool
	peers int

	send, recv collectiveSide

	reducer
	reduction reduce.Collective
	counts    []int

	err error
}

// collectives recycles them with their lists, so that a call allocates nothing.
var collectives = sync.Pool{New: func() any { return new(collective) }}

func (l *Library) newCollective(p *pattern, c *Comm) *collective {
	x := collectives.Get().(*collective) //nolint:forcetypeassert // The pool holds nothing else.
	x.l, x.comm, x.on, x.pattern = l, c, c.mpi, p
	x.peers = c.mpi.RemoteSize()
	x.inter = x.peers > 0
	if !x.inter {
		x.peers = c.mpi.Size()
	}
	return x
}

// fail keeps the first error. err may be nil.
func (x *collective) fail(err error) {
	if x.err == nil {
		x.err = err
	}
}

// setRoot reports whether this rank is the root, and whether it is one of the peers that the root deals
// with. It is both on an intracommunicator, and neither if it only stands by or the root is bad.
func (x *collective) setRoot(root int) (isRoot, isPeer bool) {
	switch {
	case x.inter && root == abi.ROOT:
		x.root = mpi.Root
		return true, false
	case x.inter && root == abi.PROC_NULL:
		x.root = mpi.ProcNull
		return false, false
	case root >= 0 && root < x.peers:
		x.root = root
		return !x.inter && root == x.on.Rank(), true
	case x.inter:
		x.fail(fault.New(abi.ERR_ROOT, "root %d is not MPI_ROOT, MPI_PROC_NULL or a rank of the other group, from 0 to %d", root, x.peers-1))
	default:
		x.fail(fault.New(abi.ERR_ROOT, "root %d is not from 0 to %d", root, x.peers-1))
	}
	return false, false
}

// inPlace reports whether an address is MPI_IN_PLACE, and the communicator allows that.
func (x *collective) inPlace(addr abi.Addr) bool { return addr == abi.IN_PLACE && !x.inter }

// run makes the call that has been described.
func (x *collective) run(form Form) error {
	x.stage(&x.send)
	x.stage(&x.recv)
	if x.err == nil && form.persistent() {
		// MPI lets each rank start its persistent collectives in an order of its own.
		x.on, x.err = x.on.Branch()
	}
	if x.err == nil && !form.blocking() {
		return x.l.submit(form, x.comm, x)
	}
	err := x.err
	if err == nil {
		err = x.finish(x.do())
	}
	x.free()
	return err
}

func (x *collective) do() error {
	x.send.pack()
	if x.pattern != nil {
		return x.pattern.do(x.l.ctx, x)
	}
	return x.operation.Do(x.l.ctx, x.on, x.reduceCall())
}

func (x *collective) start() (mpi.Request, error) {
	x.send.pack()
	if x.pattern != nil {
		return x.pattern.start(x), nil
	}
	return x.operation.Start(x.on, x.reduceCall()), nil
}

func (x *collective) reduceCall() reduce.Call {
	return reduce.Call{Collective: x.reduction, Send: x.send.whole(), Recv: x.recv.whole(), Root: x.root, Counts: x.counts}
}

func (x *collective) finish(err error) error {
	if err == nil {
		x.recv.unpack()
	}
	return err
}

func (x *collective) free() {
	if x.on != nil && x.on != x.comm.mpi {
		_ = x.on.Free() // It fails only if the branch has been freed before.
	}
	x.send.release()
	x.recv.release()
	x.release()
	x.comm, x.on, x.counts, x.err = nil, nil, x.counts[:0], nil
	collectives.Put(x)
}
