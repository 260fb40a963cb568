package bml

import (
	"errors"

	"github.com/railyard-mpi/railyard/btl"
)

// A rail is the sink of its module: directly if the module is polled, and otherwise
// behind the manager's inbox. It turns ranks into paths, and calls the owner.
var _ btl.Sink = (*rail)(nil)

// path returns the path to a rank that the module has named, or nil if the
// rail does not reach that rank.
func (r *rail) path(rank int) *Path {
	if uint(rank) < uint(len(r.paths)) && r.paths[rank] != nil {
		return r.paths[rank]
	}
	return r.firstContact(rank)
}

// firstContact makes the route to a peer that has spoken before the owner has asked for it.
func (r *rail) firstContact(rank int) *Path {
	if !r.reach.has(rank) {
		return nil
	}
	if _, err := r.m.Route(rank); err != nil {
		return nil
	}
	return r.paths[rank]
}

func (r *rail) Frame(from int, header, payload []byte) {
	if p := r.path(from); p != nil {
		r.m.owner.Frame(p, header, payload)
	}
}

func (r *rail) Place(from int, header []byte, size int) []byte {
	if p := r.path(from); p != nil {
		return r.m.owner.Place(p, header, size)
	}
	return nil
}

func (r *rail) Placing(from int, header []byte, size, stored int) {
	if p := r.path(from); p != nil {
		r.m.owner.Placing(p, header, size, stored)
	}
}

func (r *rail) Placed(from int, header []byte, size int) {
	if p := r.path(from); p != nil {
		r.m.owner.Placed(p, header, size)
	}
}

func (r *rail) Done(token btl.Token, err error) { r.m.owner.Done(token, err) }

func (r *rail) Room(rank int) {
	if uint(rank) >= uint(len(r.paths)) {
		return
	}
	if p := r.paths[rank]; p != nil {
		p.toldOfRoom = true
		p.takeRoom()
	}
}

// Fail leaves the error for the next Poll, since it may be called in the middle of a send.
func (r *rail) Fail(rank int, err error) {
	if err == nil {
		err = errors.New("the transport gave no reason")
	}
	r.m.failures = append(r.m.failures, failure{rail: r, rank: rank, err: err})
}

func (r *rail) Wake() { r.m.owner.Wake() }

// Refused logs the first stranger, the second, the fourth and so on, so that a
// flood of them cannot fill the log.
func (r *rail) Refused(why error) {
	n := r.refused.Inc()
	if n&(n-1) == 0 {
		r.m.cfg.Logger.Info("stranger refused", "rail", r.name, "reason", why, "total", n)
	}
}
