package core

import (
	"cmp"
	"hash/fnv"
	"math"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/attribute"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
	"github.com/railyard-mpi/railyard/mpi"
)

// Where only one rank can see that its arguments are bad, the calls in this file still have it take
// part in the collective. So no other rank is left waiting for it.

// giveComm gives the program the outcome of a call that makes a communicator from parent. It is
// MPI_COMM_NULL if m is nil or err is not. It returns err.
func (l *Library) giveComm(parent *Comm, m *mpi.Comm, err error, out *abi.Comm) error {
	return l.giveGraphComm(parent, m, graph{}, err, out)
}

func (l *Library) giveGraphComm(parent *Comm, m *mpi.Comm, g graph, err error, out *abi.Comm) error {
	*out = abi.COMM_NULL
	if m == nil {
		return err
	}
	if err != nil {
		_ = m.Free() // it is new
		return err
	}
	c, err := l.addComm(parent, m)
	if err == nil {
		c.graph, *out = g, c.handle
	}
	return err
}

// giveDup is giveComm for a duplicate, which gets parent's graph and attributes.
func (l *Library) giveDup(parent *Comm, m *mpi.Comm, err error, out *abi.Comm) error {
	var h abi.Comm // a copy function may read the variable that out points to
	err = l.giveGraphComm(parent, m, parent.graph, err, &h)
	if c := l.comms.table.Get(h); c != nil {
		err = copyAttributes(parent.owner(), c.owner())
		if err != nil {
			c.drop()
			h = abi.COMM_NULL
		}
	}
	*out = h
	return err
}

// CommDup is MPI_Comm_dup.
func (l *Library) CommDup(c *Comm, out *abi.Comm) error {
	return l.CommDupWithInfo(c, abi.INFO_NULL, out)
}

// CommDupWithInfo is MPI_Comm_dup_with_info.
func (l *Library) CommDupWithInfo(c *Comm, hints abi.Info, out *abi.Comm) error {
	m, err := c.mpi.Dup(l.ctx)
	return l.giveDup(c, m, cmp.Or(l.ignoreHints(hints), err), out)
}

// CommIdup is MPI_Comm_idup.
func (l *Library) CommIdup(c *Comm, out *abi.Comm, request *abi.Request) error {
	return l.CommIdupWithInfo(c, abi.INFO_NULL, out, request)
}

// CommIdupWithInfo is MPI_Comm_idup_with_info. The new communicator and its attributes are there
// when it returns, and the request only waits for the other ranks.
func (l *Library) CommIdupWithInfo(c *Comm, hints abi.Info, out *abi.Comm, request *abi.Request) error {
	return l.submit(nonblocking(request), c, steps{onStart: func() (mpi.Request, error) {
		m, pending := c.mpi.Idup()
		err := l.giveDup(c, m, l.ignoreHints(hints), out)
		if err != nil {
			pending.Free(nil)
		}
		return pending, err
	}})
}

// CommSplit is MPI_Comm_split.
func (l *Library) CommSplit(c *Comm, color, key int, out *abi.Comm) error {
	var refusal error
	if color < 0 && color != abi.UNDEFINED {
		refusal = fault.New(abi.ERR_ARG, "the color %d is negative and not MPI_UNDEFINED", color)
	}
	if color < 0 {
		color = mpi.Undefined
	}
	m, err := c.mpi.Split(l.ctx, color, key)
	return l.giveComm(c, m, cmp.Or(refusal, err), out)
}

// CommCreate is MPI_Comm_create.
func (l *Library) CommCreate(c *Comm, h abi.Group, out *abi.Comm) error {
	var ranks []int
	g, refusal := l.lookupGroup(h)
	if refusal == nil {
		ranks, refusal = c.ranksOf(g)
	}
	if refusal != nil {
		ranks = []int{mpi.Undefined} // with which Subset fails on every rank
	}
	m, err := c.mpi.Subset(l.ctx, ranks)
	return l.giveComm(c, m, cmp.Or(refusal, invalidAs(abi.ERR_GROUP, err)), out)
}

// CommCreateGroup is MPI_Comm_create_group.
func (l *Library) CommCreateGroup(c *Comm, g *Group, tag int, out *abi.Comm) error {
	*out = abi.COMM_NULL
	ranks, err := c.ranksOf(g)
	if err := cmp.Or(c.checkIntra(), err); err != nil {
		return err
	}
	if tag < 0 {
		return fault.New(abi.ERR_TAG, "the tag %d is negative", tag)
	}
	m, err := c.mpi.FromGroup(ranks, tag)
	return l.giveComm(c, m, err, out)
}

// CommCreateFromGroup is MPI_Comm_create_from_group.
func (l *Library) CommCreateFromGroup(h abi.Group, text string, hints abi.Info, e *Errhandler, out *abi.Comm) error {
	return l.fromGroups(text, hints, e, out, func() (*mpi.Comm, error) {
		g, err := l.lookupGroup(h)
		if err != nil {
			return nil, err
		}
		return l.rt.World().FromGroup(g.Members(), textTag("one group", text))
	})
}

// fromGroups does what is common to the two calls that make a communicator with no parent. The handler
// that they are given also hears of their own errors.
func (l *Library) fromGroups(text string, hints abi.Info, e *Errhandler, out *abi.Comm, create func() (*mpi.Comm, error)) error {
	*out = abi.COMM_NULL
	if err := e.checkFor(attribute.Comm); err != nil {
		return err
	}
	parent := &Comm{errors: handling{object: abi.Addr(abi.COMM_NULL)}}
	parent.errors.handler.Store(e)
	if len(text) > abi.MAX_STRINGTAG_LEN {
		return parent.errors.raise(fault.New(abi.ERR_ARG, "stringtag has %d bytes, and MPI_MAX_STRINGTAG_LEN is %d", len(text), abi.MAX_STRINGTAG_LEN))
	}
	m, err := create()
	return parent.errors.raise(l.giveComm(parent, m, cmp.Or(l.ignoreHints(hints), err), out))
}

// textTag returns a tag for mpi.Comm.FromGroup that stands for a text and what it is used for. It is
// negative, and so is none that MPI_Comm_create_group takes.
func textTag(purpose, text string) int {
	h := fnv.New64a()
	h.Write([]byte(purpose + ":" + text))
	return int(h.Sum64()) | math.MinInt
}

// invalidAs gives another class than MPI_ERR_ARG to an mpi.ErrInvalid. It leaves other errors as they are.
func invalidAs(class int, err error) error {
	if fault.Class(err) == abi.ERR_ARG {
		return fault.New(class, "%w", err)
	}
	return err
}
