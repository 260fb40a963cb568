package pml

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// The special ranks and tags are far from -1, so that rank-1 on rank 0 is an
// error and not a wildcard.
const (
	// AnySource receives from any member.
	AnySource = -1<<30 + 1 + iota
	// AnyTag receives a message with any tag.
	AnyTag
	// ProcNull is a peer with which every operation completes at once.
	ProcNull
	// Undefined stands where there is no rank or no tag.
	Undefined
)

// MaxTag is the greatest tag. The least is 0.
const MaxTag = 1<<31 - 1

// A CommID names a communicator throughout its job.
type CommID uint64

// The low bits of an id on the wire choose among the planes of one group.
const (
	planeProgram CommID = iota
	planeCollective
	planeRecovery
	planePosts // see private.Posts
	planes

	planeBits CommID = wire.PlaneBits

	worldID, systemID CommID = 4, 8
)

// Child returns the id of the nth communicator made from this one. Every member
// that counts alike gets the same id, with no message.
func (id CommID) Child(n uint64) CommID { return CommID(wire.ChildID(uint64(id), n)) }

// A Comm is a group of ranks and a space in which their messages match. No
// message ever matches a receive of another Comm.
type Comm struct {
	e *Engine
	*group
	id CommID
	// broken is why no new operation can start. Only breakWith sets it.
	broken error
	// slow says that the fast path is closed. Only review sets it.
	slow bool
	// exempt says that messages need no credit, and so never wait for a match.
	exempt bool

	named      namedLanes
	lanes      map[int]*lane // by rank in the job
	posted     match.Posted[*op]
	unexpected match.Unexpected
	probes     match.Posted[*op]
	// reserved counts the messages that may yet be retracted, and postponed lists the receives
	// and probes that wait to know.
	reserved  int
	postponed []*op
	// gaps has the ranks in the job that have withdrawn a message of a collective.
	gaps bitset.BitSet
}

// A group is what the planes of one communicator share. It may hear from a
// faster member before this rank has added it.
type group struct {
	rank, size int
	members    []int       // their ranks in the job; nil if those are the same
	ranks      map[int]int // the inverse of members
	name       string

	added, removed, revoked bool
	failed                  bitset.BitSet // members
	lastFailure             error
	acknowledged            uint // how many of them the program knows of

	// followers are revoked with it.
	followers []*group

	forgotten bool // it has left the table
	adopted   bool // package mpi has a communicator over it
	groupAttachments

	planes [planes]Comm
}

// ID returns the communicator's id.
func (c *Comm) ID() CommID { return c.id }

// Rank returns this rank's number in the communicator.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of members.
func (c *Comm) Size() int { return c.size }

// Peer returns a member's rank in the job, or Undefined if there is none such.
func (c *Comm) Peer(rank int) int {
	if uint(rank) >= uint(c.size) {
		return Undefined
	}
	return c.member(rank)
}

func (g *group) member(rank int) int {
	if g.members == nil {
		return rank
	}
	return g.members[rank]
}

// rankOf returns the member that has a given rank in the job, or Undefined.
func (g *group) rankOf(peer int) int {
	if g.members == nil {
		return peer
	}
	if rank, ok := g.ranks[peer]; ok {
		return rank
	}
	return Undefined
}

// Collective returns the communicator for collective operations among the same
// members. It is revoked and removed with c. Since a collective needs them all,
// its operations fail with ErrPeerFailed once any member has failed.
func (c *Comm) Collective() *Comm { return &c.planes[planeCollective] }

// Recovery returns the communicator on which the same members agree after a
// failure. It is never revoked, and an operation on it fails only if it names a
// peer that has gone. A standard send of up to 4 MiB never waits for its
// receive, and Close does not report the messages that are left over.
func (c *Comm) Recovery() *Comm { return &c.planes[planeRecovery] }

// SetName names the communicator in dumps and errors, on this rank.
func (c *Comm) SetName(name string) {
	c.e.lock()
	defer c.e.unlock()
	c.name = name
}

// Name returns the name that SetName gave, or "".
func (c *Comm) Name() string {
	c.e.lock()
	defer c.e.unlock()
	return c.name
}

// label returns the name, or something to stand for it.
func (c *Comm) label() string {
	name := c.name
	if name == "" {
		name = fmt.Sprintf("%016x", uint64(c.id&^planeBits))
	}
	return name + [...]string{"", " (collective)", " (recovery)", " (collective)"}[c.id&planeBits]
}

// World returns the communicator of all the ranks of the job.
func (e *Engine) World() *Comm { return e.comms.world }

// System returns a communicator of all the ranks for a checkpointer's or a
// runtime's own traffic. It behaves as Comm.Recovery does.
func (e *Engine) System() *Comm { return e.comms.system }

func (c *Comm) isCollective() bool {
	return c.id&planeBits == planeCollective || c.id&planeBits == planePosts
}

// queued yields the unexpected messages. The caller may remove the one that it was just given.
func (c *Comm) queued() iter.Seq[stored.Ref] { return c.unexpected.All(&c.e.store.Entries) }

// breakWith has new operations fail from now on.
func (c *Comm) breakWith(why error) {
	c.broken = why
	c.review()
}

// errorOf returns the error of a call that concerns no peer and no tag.
func (c *Comm) errorOf(call string, err error) error {
	return &Error{Op: call, Rank: c.rank, Peer: Undefined, Tag: Undefined, Err: err}
}

// AddComm makes a communicator whose member i is rank peers[i] of the job. This
// rank must be among them. Each member adds it under the same id, from
// CommID.Child, in its own time: messages that come early wait for it.
func (e *Engine) AddComm(id CommID, peers []int) (*Comm, error) {
	return e.addComm(id, peers, slices.Index(peers, e.rank()))
}

// AddInterComm is AddComm for peers that this rank is not among. Each of those adds it with this
// rank's own group, in which this one has the given number.
func (private) AddInterComm(e *Engine, id CommID, peers []int, rank int) (*Comm, error) {
	return e.addComm(id, peers, rank)
}

// Follow has a communicator revoked whenever another is.
func (private) Follow(follower, leader *Comm) {
	e := leader.e
	e.enter()
	defer e.unlock()
	if len(leader.followers) == cap(leader.followers) {
		leader.followers = slices.DeleteFunc(leader.followers, func(g *group) bool { return g.removed })
		leader.followers = slices.Grow(leader.followers, len(leader.followers)) // so that the sweeps are rare
	}
	leader.followers = append(leader.followers, follower.group)
	if leader.revoked && !e.closer.ended {
		follower.revoke()
		e.sendDue()
	}
}

func (e *Engine) addComm(id CommID, peers []int, rank int) (*Comm, error) {
	ranks, err := invert(peers, e.cfg.Rails.Size)
	e.enter()
	defer e.unlock()
	g := e.comms.groups[id]
	switch {
	case err != nil:
	case rank < 0:
		err = errs.Invalid("this rank is not among the members")
	case e.closer.begun:
		err = e.closer.closed()
	case id&planeBits != 0 || id>>63 == 0:
		err = errs.Invalid("%#x is not an id from CommID.Child", uint64(id))
	case g != nil && g.added:
		err = errs.Invalid("the communicator %#x has been added already", uint64(id))
	}
	if err != nil {
		return nil, e.errorOf("AddComm", err)
	}
	if g == nil {
		g = e.comms.newGroup(id)
	} else {
		e.comms.early--
	}
	g.rank = rank
	g.size = len(peers)
	g.added = true
	if !slices.IsSorted(peers) || len(peers) < e.cfg.Rails.Size {
		g.members = slices.Clone(peers)
		g.ranks = ranks
	}
	g.catchUp()
	e.sendDue()
	return g.program(), nil
}

// invert checks the members of a communicator, and maps their ranks in the job to their places.
func invert(peers []int, size int) (map[int]int, error) {
	ranks := make(map[int]int, len(peers))
	for i, rank := range peers {
		if _, repeated := ranks[rank]; repeated || uint(rank) >= uint(size) {
			return nil, errs.Invalid("rank %d is listed twice, or is not in this job of %d", rank, size)
		}
		ranks[rank] = i
	}
	return ranks, nil
}

// program returns the plane that the program's own messages use.
func (g *group) program() *Comm { return &g.planes[planeProgram] }

// catchUp applies to a new communicator what happened before it was added.
func (g *group) catchUp() {
	e := g.program().e
	for i := range g.planes {
		c := &g.planes[i]
		for r := range c.queued() {
			if p := e.peers.byRank[e.store.Source(r)]; g.rankOf(p.rank) == Undefined {
				c.dequeue(r, wire.RefusedRemoved)
				p.Fault("it sent on a communicator of which it is no member")
			}
		}
	}
	for _, p := range e.peers.used {
		p.lanes.forget(g) // its next message checks that it is a member
	}
	for _, p := range e.peers.failed {
		if e.peers.byRank[p.rank] == p {
			g.noteFailure(p)
		}
	}
	if g.revoked {
		g.spreadRevocation()
	}
}

var errRemoved = errs.Invalid("the communicator has been freed")

// Remove frees the communicator on this rank. Its pending operations still
// finish. Messages that no pending receive takes are dropped, and Close reports
// them.
func (c *Comm) Remove() {
	e := c.e
	e.enter()
	defer e.unlock()
	if !c.onRemove() {
		c.remove()
	}
}

func (g *group) remove() {
	e := g.program().e
	if g.removed || e.closer.begun {
		return
	}
	g.removed = true
	if !g.program().posted.Empty() {
		for _, o := range e.ops.All() {
			if o.discards && o.comm.group == g {
				o.Withdraw(errRemoved)
			}
		}
	}
	for i := range g.planes {
		c := &g.planes[i]
		if !errors.Is(c.broken, ErrRevoked) {
			c.breakWith(errRemoved)
		}
		c.discardUnexpected(wire.RefusedRemoved)
	}
	e.comms.bury(g)
	e.sendDue()
}
