package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// Root is the root that the root itself gives to a collective on an intercommunicator. The other
// ranks of its group give ProcNull, and those of the other group give its rank.
const Root = Undefined + 1

// Intercomm returns a communicator between two groups that share no rank: c's own, and that of
// another communicator whose ranks call Intercomm too. It is collective over both.
//
// On an intercommunicator the ranks that a call names, and the sources in statuses, are those of the
// other group. A collective gives each group what the other has put in, and cannot work in place.
// The error of a collective numbers the ranks through both groups, and [Comm.Agree] combines the
// flags of both.
//
// The groups find each other through one rank of each, its leader. That exchanges a message with the
// other leader, which is rank remoteLeader of bridge, under the given tag. Only the leaders use
// those three arguments, and if a leader fails with them, its whole group gets the error.
// A death in one group, or its revocation, fails the other too.
func (c *Comm) Intercomm(ctx context.Context, leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	const name = "Intercomm"
	if err := c.usableIntra(name); err != nil {
		return nil, err
	}
	if err := c.checkRank(name, "leader", leader); err != nil {
		return nil, err
	}
	all, id, err := c.exchangePlacements(ctx, name, placement{Key: int64(leader)})
	if err != nil {
		if c.Rank() == leader {
			c.excuseGroup(ctx, err, bridge, remoteLeader, tag)
		}
		return nil, err
	}
	if len(slices.Compact(all)) > 1 {
		return nil, c.invalid(name, "the ranks of one group differ in leader")
	}
	own := side{ID: uint64(id)}
	for rank := range c.Size() {
		own.Members = append(own.Members, c.WorldRank(rank))
	}
	var (
		other  side
		failed error
	)
	if c.Rank() == leader {
		other, failed = c.meetLeader(ctx, own, bridge, remoteLeader, tag)
		other.Err = causeOf(failed)
	}
	other, err = BcastValue(ctx, c, other, leader)
	switch {
	case failed != nil || err != nil:
		return nil, renamed(cmp.Or(failed, err), name)
	case other.Err != nil:
		return nil, c.errorf(name, leader, Undefined, other.Err)
	}
	if other.Members[0] < own.Members[0] {
		own, other = other, own
	}
	inter, err := c.rt.addComm(pml.CommID(own.ID).Child(other.ID), slices.Concat(own.Members, other.Members), inside.Topology{Divide: len(own.Members)})
	return inter, renamed(err, name)
}

// A side is what one leader tells the other.
type side struct {
	ID      uint64
	Members []int // in the world
	Err     error // for the leader's own group, if it has not met the other
}

func (c *Comm) meetLeader(ctx context.Context, own side, bridge *Comm, remoteLeader, tag int) (other side, err error) {
	told := append([]int{int(own.ID >> 32), int(uint32(own.ID))}, own.Members...)
	heard, err := c.tellLeader(ctx, told, bridge, remoteLeader, tag)
	if err != nil {
		return other, err
	}
	for i, cause := range excuses {
		if slices.Equal(heard, []int{excused, i}) {
			return other, c.errorf("", Undefined, Undefined, fmt.Errorf("in the other group: %w", cause))
		}
	}
	if len(heard) <= 2 {
		return other, c.invalid("", "another message came from the other leader with the tag %d", tag)
	}
	other = side{ID: uint64(heard[0])<<32 | uint64(uint32(heard[1])), Members: heard[2:]}
	if both := slices.Sorted(slices.Values(slices.Concat(own.Members, other.Members))); len(slices.Compact(both)) < len(both) {
		return other, c.invalid("", "the two groups share a rank")
	}
	return other, nil
}

// A leader whose group has failed sends excused in place of its side, and then an index of excuses.
const excused = -1

var excuses = []error{ErrPeerFailed, ErrRevoked}

// excuseGroup tells the other leader, who would wait for ever, that this group has failed with err.
func (c *Comm) excuseGroup(ctx context.Context, err error, bridge *Comm, remoteLeader, tag int) {
	i := slices.IndexFunc(excuses, func(cause error) bool { return errors.Is(err, cause) })
	if i >= 0 {
		_, _ = c.tellLeader(ctx, []int{excused, i}, bridge, remoteLeader, tag) // The caller returns err.
	}
}

// tellLeader exchanges a message with the other leader.
func (c *Comm) tellLeader(ctx context.Context, told []int, bridge *Comm, remoteLeader, tag int) (heard []int, err error) {
	if !bridge.live() || bridge.rt != c.rt || remoteLeader < 0 || remoteLeader >= bridge.peers() || tag < 0 {
		return nil, c.invalid("", "the bridge must be a communicator of this job, with a rank %d, and the tag %d must not be negative", remoteLeader, tag)
	}
	for rank := range c.Size() {
		if c.WorldRank(rank) == bridge.p.Peer(remoteLeader) {
			return nil, c.invalid("", "the other leader, rank %d of the bridge, is in this group", remoteLeader)
		}
	}
	heard = make([]int, 2+c.rt.world.Size())
	status, err := Sendrecv(ctx, bridge, told, remoteLeader, tag, heard, remoteLeader, tag)
	if err != nil {
		return nil, err
	}
	return heard[:status.Count], nil
}

// divide makes c an intercommunicator between the two groups that it has been made of.
func (c *Comm) divide() (err error) {
	at, all := c.topology.Divide, c.both.Size()
	first, end := at, all // of the other group
	c.first, c.size = 0, at
	if c.both.Rank() >= at {
		first, end = 0, at
		c.first, c.size = at, all-at
	}
	var peers []int
	for rank := first; rank < end; rank++ {
		peers = append(peers, c.both.Peer(rank))
	}
	// Shrink and the series of communicators number their children from 1 and from the top.
	c.p, err = private.AddInterComm(c.rt.engine, c.both.ID().Child(0).Child(0), peers, c.both.Rank()-c.first)
	if err != nil {
		return err
	}
	private.Follow(c.p, c.both)
	private.Follow(c.both, c.p)
	return private.Adopt(c.rt.engine, c.p)
}

func (c *Comm) isInter() bool { return c.p != c.both }

// peers returns how many ranks a message on c can name.
func (c *Comm) peers() int { return c.p.Size() }

// usableIntra is usable for a call that takes no intercommunicator.
func (c *Comm) usableIntra(op string) error {
	if err := c.usable(op); err != nil || !c.isInter() {
		return err
	}
	return c.invalid(op, "the call takes no intercommunicator; Merge makes one group of its two")
}

// RemoteSize returns the number of ranks in the other group of an intercommunicator, and 0 for any
// other communicator.
func (c *Comm) RemoteSize() int {
	if !c.exists() || !c.isInter() {
		return 0
	}
	return c.peers()
}

// RemoteWorldRank is [Comm.WorldRank] for a rank of that group.
func (c *Comm) RemoteWorldRank(rank int) int {
	if c.RemoteSize() == 0 {
		return Undefined
	}
	return c.p.Peer(rank)
}

// Merge returns a new communicator of both groups of an intercommunicator, each in its own order.
// The group that gives high comes second; if both give the same, the one whose rank 0 is later in
// the world does. It is collective, with the same high throughout a group.
func (c *Comm) Merge(ctx context.Context, high bool) (*Comm, error) {
	const name = "Merge"
	if err := c.usable(name); err != nil {
		return nil, err
	}
	if !c.isInter() {
		return nil, c.invalid(name, "the communicator is no intercommunicator")
	}
	all, id, err := c.exchangePlacements(ctx, name, placement{Key: int64(numbered([]bool{high})[0])})
	if err != nil {
		return nil, err
	}
	at := c.topology.Divide
	if len(slices.Compact(slices.Clone(all[:at]))) > 1 || len(slices.Compact(slices.Clone(all[at:]))) > 1 {
		return nil, c.invalid(name, "the ranks of one group differ in high")
	}
	ranks := allRanks(len(all))
	if all[0].Key > all[at].Key || all[0].Key == all[at].Key && c.both.Peer(0) > c.both.Peer(at) {
		ranks = slices.Concat(ranks[at:], ranks[:at])
	}
	return c.child(name, id, ranks, inside.Topology{})
}

func (x *call) setInterRoot(root int) bool {
	c := x.c
	switch {
	case root == Root:
		x.Root = c.both.Rank()
	case root == ProcNull:
		x.Root = algorithm.Bystander
	case root < 0 || root >= c.peers():
		return x.refuse("root %d is not Root, ProcNull, or a rank of the other group from 0 to %d", root, c.peers()-1)
	case c.first == 0:
		x.Root = c.size + root
	default:
		x.Root = root
	}
	return true
}

// survivingFirstGroup returns how many ranks of c's first group are in a communicator of its survivors.
func (c *Comm) survivingFirstGroup(survivors *pml.Comm) (n int) {
	for rank := range c.topology.Divide {
		if c.both.Peer(rank) == survivors.Peer(n) {
			n++
		}
	}
	return n
}
