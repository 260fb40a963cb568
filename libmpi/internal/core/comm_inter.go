package core

import (
	"cmp"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

func (c *Comm) checkInter() error {
	if !c.isInter() {
		return fault.New(abi.ERR_COMM, "the communicator is no intercommunicator")
	}
	return nil
}

func checkLeader(name string, rank, size int) error {
	if rank < 0 || rank >= size {
		return fault.New(abi.ERR_RANK, "%s is %d, and must be from 0 to %d", name, rank, size-1)
	}
	return nil
}

// CommTestInter is MPI_Comm_test_inter.
func (l *Library) CommTestInter(c *Comm, flag abi.Int) error {
	flag.SetBool(c.isInter())
	return nil
}

// CommRemoteSize is MPI_Comm_remote_size.
func (l *Library) CommRemoteSize(c *Comm, size abi.Int) error {
	if err := c.checkInter(); err != nil {
		return err
	}
	size.Set(c.mpi.RemoteSize())
	return nil
}

// CommRemoteGroup is MPI_Comm_remote_group.
func (l *Library) CommRemoteGroup(c *Comm, out *abi.Group) error {
	if err := c.checkInter(); err != nil {
		return err
	}
	return l.newGroup(c.remoteGroup(), out)
}

// IntercommCreate is MPI_Intercomm_create.
func (l *Library) IntercommCreate(c *Comm, leader int, peer abi.Comm, remoteLeader, tag int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	if err := cmp.Or(c.checkIntra(), checkLeader("local_leader", leader, c.mpi.Size())); err != nil {
		return err
	}
	var (
		bridge  *mpi.Comm // if the leader has none, its whole group fails
		refusal error
	)
	if c.mpi.Rank() == leader {
		bridge, refusal = l.lookupBridge(peer, remoteLeader, tag)
	}
	m, err := c.mpi.Intercomm(l.ctx, leader, bridge, remoteLeader, tag)
	return l.giveComm(c, m, cmp.Or(refusal, err), out)
}

// lookupBridge checks the arguments that only a leader gives.
func (l *Library) lookupBridge(h abi.Comm, remoteLeader, tag int) (*mpi.Comm, error) {
	peer, err := l.lookupComm(h)
	if err != nil {
		return nil, err
	}
	if err := checkLeader("remote_leader", remoteLeader, cmp.Or(peer.mpi.RemoteSize(), peer.mpi.Size())); err != nil {
		return nil, err
	}
	if tag < 0 {
		return nil, fault.New(abi.ERR_TAG, "the tag %d is negative", tag)
	}
	return peer.mpi, nil
}

// IntercommCreateFromGroups is MPI_Intercomm_create_from_groups.
func (l *Library) IntercommCreateFromGroups(local abi.Group, leader int, remote abi.Group, remoteLeader int, text string, hints abi.Info, e *Errhandler, out *abi.Comm) error {
	return l.fromGroups(text, hints, e, out, func() (*mpi.Comm, error) {
		g, err := l.lookupGroup(local)
		if err != nil || local == abi.GROUP_EMPTY || remote == abi.GROUP_EMPTY {
			return nil, err
		}
		if err := checkLeader("local_leader", leader, g.Size()); err != nil {
			return nil, err
		}
		own, err := l.rt.World().FromGroup(g.Members(), textTag("own group", text))
		if own == nil {
			return nil, cmp.Or(err, fault.New(abi.ERR_GROUP, "this rank is not in local_group"))
		}
		defer own.Free() //nolint:errcheck // it is new
		var (
			bridge  *mpi.Comm
			refusal error
		)
		if own.Rank() == leader {
			bridge, refusal = l.joinLeaders(remote, remoteLeader, text)
			defer bridge.Free() //nolint:errcheck // it is new, or nil
		}
		m, err := own.Intercomm(l.ctx, leader, bridge, 1-bridge.Rank(), 0)
		return m, cmp.Or(refusal, err)
	})
}

// joinLeaders returns a communicator of this rank and the leader of another group.
func (l *Library) joinLeaders(h abi.Group, leader int, text string) (*mpi.Comm, error) {
	g, err := l.lookupGroup(h)
	if err != nil {
		return nil, err
	}
	other, err := g.Member(leader)
	if err != nil {
		return nil, err
	}
	own := l.rt.World().Rank()
	if g.Has(own) {
		return nil, fault.New(abi.ERR_GROUP, "this rank is in both groups")
	}
	return l.rt.World().FromGroup([]int{min(own, other), max(own, other)}, textTag("leaders", text))
}

// IntercommMerge is MPI_Intercomm_merge.
func (l *Library) IntercommMerge(c *Comm, high int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	if err := c.checkInter(); err != nil {
		return err
	}
	m, err := c.mpi.Merge(l.ctx, high != 0)
	return l.giveComm(c, m, err, out)
}
