package core

import (
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/libmpi/internal/group"
	"github.com/railyard-mpi/railyard/libmpi/internal/handle"
	"github.com/railyard-mpi/railyard/libmpi/internal/info"
	"github.com/railyard-mpi/railyard/mpi"
)

// A Comm is a communicator. It lasts until the program has freed it and nothing holds it. Until
// then its handle, its messages and its error handler all work.
type Comm struct {
	handle  abi.Comm
	mpi     *mpi.Comm
	library *Library
	errors  handling

	holds atomic.Int64 // the program has one of them, until it frees the communicator
	freed atomic.Bool

	// group returns its ranks, and remoteGroup those of the other side of an intercommunicator.
	group, remoteGroup func() group.Group
	graph              graph
	neighbors          func() (neighborhood, error)
	attributes         attribute.Set
	failures           failures
}

// maxLingering is how many communicators are kept after their last release: see release.
const maxLingering = 64

type comms struct {
	table       *handle.Table[abi.Comm, Comm]
	world, self *Comm

	lingering [maxLingering]atomic.Pointer[Comm]
	lingered  atomic.Uint32
}

func (cs *comms) init() { cs.table = handle.NewTable[abi.Comm, Comm](handle.Comm) }

// openComms makes the predefined communicators.
func (l *Library) openComms() {
	predefine := func(h abi.Comm, m *mpi.Comm, name string) *Comm {
		c := l.wrapComm(m)
		c.handle, c.errors.object = h, abi.Addr(h)
		m.SetName(name)
		return c
	}
	l.comms.world = predefine(abi.COMM_WORLD, l.rt.World(), "MPI_COMM_WORLD")
	l.comms.self = predefine(abi.COMM_SELF, l.rt.Self(), "MPI_COMM_SELF")
}

// closeComms is the first step of MPI_Finalize. Libraries tidy up in the delete functions of their
// attributes on the predefined communicators, and may call MPI there.
func (l *Library) closeComms() error {
	for _, c := range []*Comm{l.comms.self, l.comms.world} {
		if err := c.attributes.Clear(uintptr(c.handle)); err != nil {
			return c.errors.raise(err)
		}
	}
	for i := range l.comms.lingering {
		l.comms.lingering[i].Swap(nil).destroy()
	}
	return nil
}

func (l *Library) wrapComm(m *mpi.Comm) *Comm {
	c := &Comm{mpi: m, library: l}
	c.holds.Store(1)
	c.group = sync.OnceValue(func() group.Group { return groupOf(c.mpi.Size(), c.mpi.WorldRank) })
	c.remoteGroup = sync.OnceValue(func() group.Group { return groupOf(c.mpi.RemoteSize(), c.mpi.RemoteWorldRank) })
	c.neighbors = sync.OnceValues(c.findNeighbors)
	return c
}

func groupOf(size int, member func(rank int) int) group.Group {
	members := make([]int, size)
	for rank := range members {
		members[rank] = member(rank)
	}
	return group.New(members)
}

// addComm gives m a handle, and the error handler of parent. If it fails, it frees m.
func (l *Library) addComm(parent *Comm, m *mpi.Comm) (*Comm, error) {
	c := l.wrapComm(m)
	h, err := l.comms.table.Add(c)
	if err != nil {
		_ = m.Free() // it is new
		return nil, err
	}
	c.handle, c.errors.object = h, abi.Addr(h)
	l.inheritErrhandler(&c.errors, &parent.errors)
	return c, nil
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

// hold keeps c for something that outlives its call, until release.
func (c *Comm) hold() {
	if !c.predefined() {
		c.holds.Add(1)
	}
}

// predefined reports whether c lasts as long as MPI does.
func (c *Comm) predefined() bool { return c.handle == abi.COMM_WORLD || c.handle == abi.COMM_SELF }

// release undoes hold. The engine must not be locked.
//
// The last request of a freed communicator may have failed. The front then calls the program's error
// handler after this, with c's handle. So such a c lingers, until later ones take its place.
func (c *Comm) release() {
	if c.predefined() {
		return
	}
	left := c.holds.Add(-1)
	switch {
	case left > 0:
	case c.errors.handler.Load().isProgramsOwn():
		cs := &c.library.comms
		cs.lingering[cs.lingered.Add(1)%maxLingering].Swap(c).destroy()
	default:
		c.destroy()
	}
}

// drop lets go of the program's hold, unless a delete function or another thread just has.
func (c *Comm) drop() {
	again := c.freed.Swap(true)
	if again {
		return
	}
	left := c.holds.Add(-1)
	if left == 0 {
		c.destroy()
	}
}

// destroy ends c, unless it is nil or has been ended.
func (c *Comm) destroy() {
	if c == nil {
		return
	}
	removed := c.library.comms.table.Remove(c.handle)
	if removed == nil {
		return
	}
	c.library.dropBuffer(c)
	_ = c.mpi.Free() // it fails only for the communicator of an MPIX_Comm_ishrink that has failed
	c.library.clearErrhandler(&c.errors)
}

func (c *Comm) isInter() bool { return c.mpi.RemoteSize() > 0 }

func (c *Comm) checkIntra() error {
	if c.isInter() {
		return fault.New(abi.ERR_COMM, "this call takes no intercommunicator; MPI_Intercomm_merge makes one group of its two")
	}
	return nil
}

// ranksOf returns the members of g as ranks of c.
func (c *Comm) ranksOf(g *Group) ([]int, error) {
	own, ranks := c.group(), make([]int, g.Size())
	for i, member := range g.Members() {
		rank, found := own.Rank(member)
		if !found {
			return nil, fault.New(abi.ERR_GROUP, "rank %d of the group is not in the communicator", i)
		}
		ranks[i] = rank
	}
	return ranks, nil
}

// lookupFreeable is lookupComm for a communicator that the program can free.
func (l *Library) lookupFreeable(h abi.Comm) (*Comm, error) {
	c, err := l.lookupComm(h)
	switch {
	case err != nil:
		return nil, err
	case h == abi.COMM_WORLD || h == abi.COMM_SELF:
		return nil, fault.New(abi.ERR_COMM, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed")
	case c.freed.Load():
		return nil, fault.New(abi.ERR_COMM, "the communicator %#x has been freed already", h)
	}
	return c, nil
}

// CommFree is MPI_Comm_free. It waits for no other rank.
func (l *Library) CommFree(h *abi.Comm) error {
	c, err := l.lookupFreeable(*h)
	if err != nil {
		return err
	}
	if err := c.attributes.Clear(uintptr(c.handle)); err != nil {
		return err
	}
	*h = abi.COMM_NULL
	c.drop()
	return nil
}

// CommDisconnect is MPI_Comm_disconnect.
func (l *Library) CommDisconnect(h *abi.Comm) error {
	c, err := l.lookupFreeable(*h)
	if err != nil {
		return err
	}
	if err := c.mpi.Barrier(l.ctx); err != nil {
		return err
	}
	return l.CommFree(h)
}

// CommGetParent is MPI_Comm_get_parent. No job here has been spawned.
func (l *Library) CommGetParent(out *abi.Comm) error {
	*out = abi.COMM_NULL
	return nil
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

// CommGroup is MPI_Comm_group.
func (l *Library) CommGroup(c *Comm, out *abi.Group) error { return l.newGroup(c.group(), out) }

// CommCompare is MPI_Comm_compare.
func (l *Library) CommCompare(a, b *Comm, result abi.Int) error {
	own, remote := a.group().Compare(b.group()), a.remoteGroup().Compare(b.remoteGroup())
	switch {
	case a == b:
		result.Set(abi.IDENT)
	case own == abi.UNEQUAL || remote == abi.UNEQUAL:
		result.Set(abi.UNEQUAL)
	case own == abi.SIMILAR || remote == abi.SIMILAR:
		result.Set(abi.SIMILAR)
	default:
		result.Set(abi.CONGRUENT)
	}
	return nil
}

// CommSetName is MPI_Comm_set_name. The name also shows in the job's status and dumps.
func (l *Library) CommSetName(c *Comm, name string) error {
	c.mpi.SetName(objectName(name))
	return nil
}

// CommGetName is MPI_Comm_get_name.
func (l *Library) CommGetName(h abi.Comm, out abi.Text, length abi.Int) error {
	name := "MPI_COMM_NULL"
	if h != abi.COMM_NULL {
		c, err := l.lookupComm(h)
		if err != nil {
			return err
		}
		name = c.mpi.Name()
	}
	return writeName(name, out, length)
}

// CommSetInfo is MPI_Comm_set_info. No hint changes what a communicator does.
func (l *Library) CommSetInfo(_ *Comm, hints abi.Info) error { return l.ignoreHints(hints) }

// CommGetInfo is MPI_Comm_get_info.
func (l *Library) CommGetInfo(_ *Comm, out *abi.Info) error {
	return l.newInfo(info.Pairs{}.With(memoryKindsKey, memoryKinds), out)
}
