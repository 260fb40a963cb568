package core

import (
	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Comm is a communicator.
type Comm struct {
	handle abi.Comm
	mpi    *mpi.Comm
	errors handling
}

type comms struct {
	table       *handle.Table[abi.Comm, Comm]
	world, self *Comm
}

func (cs *comms) init() { cs.table = handle.NewTable[abi.Comm, Comm](handle.Comm) }

// start makes the predefined communicators.
func (cs *comms) start(rt *mpi.Runtime) {
	cs.world = &Comm{handle: abi.COMM_WORLD, mpi: rt.World(), errors: handling{object: abi.Addr(abi.COMM_WORLD)}}
	cs.self = &Comm{handle: abi.COMM_SELF, mpi: rt.Self(), errors: handling{object: abi.Addr(abi.COMM_SELF)}}
}

func (l *Library) lookupComm(h abi.Comm) (*Comm, error) {
	var c *Comm
	switch h {
	case abi.COMM_WORLD:
		c = l.comms.world
	case abi.COMM_SELF:
		c = l.comms.self
	case abi.COMM_NULL:
		return nil, fault.New(abi.ERR_COMM, "the communicator is MPI_COMM_NULL")
	default:
		c = l.comms.table.Get(h)
	}
	if c == nil {
		return nil, fault.New(abi.ERR_COMM, "%#x is no communicator, or has been freed", h)
	}
	return c, nil
}

// CommRank is MPI_Comm_rank.
func (l *Library) CommRank(c *Comm, rank abi.Int) error {
	rank.Set(c.mpi.Rank())
	return nil
}

// CommSize is MPI_Comm_size.
func (l *Library) CommSize(c *Comm, size abi.Int) error {
	size.Set(c.mpi.Size())
	return nil
}
