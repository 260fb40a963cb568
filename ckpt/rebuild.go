package ckpt

import (
	"context"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// This file checks the journal's communicators, windows and persistent requests against
// the new job, and makes those that are missing. None of them holds an address or a key: those
// are exchanged on first use, as for any other.

// checkObjects binds the journal's communicators to those that the program has
// made again, and checks all that it has made.
func (r *restart) checkObjects() error {
	r.comms = make([]*mpi.Comm, len(r.saved.Comms))
	ranks := ranksOf(r.root)
	if i := slices.IndexFunc(r.saved.Comms, func(c commRecord) bool { return c.Self }); i > 0 {
		if err := r.bindComm(i, r.root.Runtime().Self(), ranks); err != nil {
			return err
		}
	}
	if r.how == bySaving {
		return r.findObjects(ranks)
	}
	if err := r.bindComm(0, r.root, ranks); err != nil {
		return err
	}
	if i := slices.IndexFunc(r.saved.Comms, func(c commRecord) bool { return c.World }); i > 0 {
		if err := r.bindComm(i, r.root.Runtime().World(), ranks); err != nil {
			return err
		}
	}
	err := r.eachItem(func(v *variable, it *item) error {
		switch {
		case it.Absent:
		case v.Kind == kindComm:
			if v.comm().Internal().Live() {
				return r.bindComm(it.Comm, v.comm(), ranks)
			}
		case v.Kind == kindWindow:
			if w, live := v.window.Get(); live {
				if err := r.bindComm(it.Comm, w.Comm, ranks); err != nil {
					return err
				}
				return r.checkWindow(w, it.Window)
			}
			if it.Window.Shared {
				return mismatchf("a shared window cannot be made for the program; call NewSharedWindow before Restore")
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.eachItem(r.checkRequest)
}

// bindComm makes c stand for the journal's communicator i, if the two are alike.
func (r *restart) bindComm(i int, c *mpi.Comm, ranks map[int]int) error {
	if !c.Internal().Live() {
		return errRootFreed
	}
	if err := checkNoCollective(c); err != nil {
		return err
	}
	now, err := commRecordOf(c, r.root, ranks)
	saved := &r.saved.Comms[i]
	other := slices.Index(r.comms, c)
	switch {
	case err != nil:
		return err
	case other == i:
	case other >= 0 || r.comms[i] != nil:
		return mismatchf("two names stood for one communicator and now do not, or the other way round")
	case !slices.Equal(now.Members, saved.Members):
		return mismatchf("the communicator had the ranks %v, and now has %v", saved.Members, now.Members)
	case now.HasGrid != saved.HasGrid || !slices.Equal(now.Dims, saved.Dims) || !slices.Equal(now.Periodic, saved.Periodic):
		return mismatchf("the communicator had the grid %v, periodic %v, and now has %v, %v", saved.Dims, saved.Periodic, now.Dims, now.Periodic)
	case now.Divide != saved.Divide || (now.Graph == nil) != (saved.Graph == nil) ||
		now.Graph != nil && (!slices.Equal(now.Graph.Sources, saved.Graph.Sources) || !slices.Equal(now.Graph.Dests, saved.Graph.Dests)):
		return mismatchf("the communicator had another graph, or other groups")
	}
	r.comms[i] = c
	return nil
}

// checkWindow allows a window to lack the regions that were attached later.
func (r *restart) checkWindow(w inside.Window[*mpi.Comm], saved *windowRecord) error {
	if w.Shared != saved.Shared {
		return mismatchf("the window was made by NewSharedWindow in only one of the two runs")
	}
	if !slices.Equal(w.Lengths, saved.Lengths) {
		return mismatchf("the window had %v elements on its ranks, and now has %v", saved.Lengths, w.Lengths)
	}
	regions, next := w.P.Regions()
	for _, region := range saved.Regions {
		buf, attached := regions[region.Number]
		delete(regions, region.Number)
		if attached && (len(buf) != region.Bytes || !region.At.equal(r.variables.locate(buf))) || !attached && region.Number < next {
			return mismatchf("region %d of the window is not the memory that it was", region.Number)
		}
	}
	if len(regions) > 0 {
		return mismatchf("the window has %d regions that it did not have", len(regions))
	}
	return nil
}

func (r *restart) checkRequest(v *variable, it *item) error {
	if v.Kind != kindRequest || it.Absent {
		return nil
	}
	p, live := r.rt.Persistent(v.request())
	if !live {
		if it.Comm == noComm || it.Request.At == nil && it.Request.Bytes > 0 {
			return mismatchf("the request cannot be made, since its buffer or its communicator was not protected; make it before Restore")
		}
		return nil
	}
	saved := *it.Request
	now := *r.variables.requestRecordOf(p)
	same := saved.At.equal(now.At) && saved.View.Equal(now.View)
	saved.At, now.At = nil, nil
	saved.View, now.View = nil, nil
	if it.Comm != noComm {
		in := r.comms[it.Comm].Internal()
		same = same && in.P == p.Comm
	}
	if !same || saved != now {
		return mismatchf("the request differs in its operation, communicator, buffer, peer or tag")
	}
	return nil
}

// checkMembersAgree is collective. It makes sure that all the members of each saved
// communicator will take the same one for it, and returns a function that gives a rebuilt
// communicator its id. The saved ids cannot be used again, except by a replacement in the
// job that saved them: the program may have given them to others since it started.
func (r *restart) checkMembersAgree(ctx context.Context) (idOf func(saved uint64) pml.CommID, err error) {
	switch {
	case r.how == bySaving:
		return func(saved uint64) pml.CommID { return pml.CommID(saved) }, nil
	case r.replay != nil && !r.replay.hasRestored:
		idOf = r.replay.base.Child(childRebuilt).Child
	default:
		idOf = r.own.Internal().Group.NextChild().Child
	}
	if r.alone {
		return idOf, nil
	}
	same, err := membersAgree(ctx, r.own, r.saved.Comms, func(i int) pml.CommID {
		if in := r.comms[i].Internal(); in.Live() {
			return in.Both.ID()
		}
		return idOf(r.saved.Comms[i].ID)
	})
	if err == nil && !same {
		err = mismatchf("a communicator or a window was protected, or has been made again, by only some of its ranks")
	}
	return idOf, err
}

// membersAgree is collective over own. It reports whether every member of each
// communicator lists it, and gives it the same id.
func membersAgree(ctx context.Context, own *mpi.Comm, comms []commRecord, id func(i int) pml.CommID) (bool, error) {
	// Each member adds a hash of the communicator, and its first member subtracts what the
	// others should add. The sum is 0 if all agree.
	sum := []uint64{0}
	for i, c := range comms {
		share := uint64(id(i).Child(c.ID).Child(uint64(c.Members[0])))
		if c.Members[0] == own.Rank() {
			share *= uint64(1 - len(c.Members))
		}
		sum[0] += share
	}
	err := mpi.Allreduce(ctx, own, sum, sum, mpi.Sum)
	return sum[0] == 0, err
}

// makeObjects makes what the program has not, once its memory is back.
func (r *restart) makeObjects(ctx context.Context, idOf func(uint64) pml.CommID) error {
	dropped := r.droppedComms()
	for i := range r.saved.Comms {
		if _, gone := dropped[i]; gone {
			continue
		}
		if err := r.makeComm(i, idOf); err != nil {
			return err
		}
	}
	return r.eachItem(func(v *variable, it *item) error {
		switch {
		case it.Absent:
		case v.Kind == kindComm:
			v.v.Set(reflect.ValueOf(r.comms[it.Comm]))
		case v.Kind == kindWindow:
			return r.makeWindow(ctx, v, it)
		case v.Kind == kindRequest:
			return r.makeRequest(v, it)
		}
		return nil
	})
}

func (r *restart) makeComm(i int, idOf func(uint64) pml.CommID) error {
	saved := &r.saved.Comms[i]
	if r.comms[i] == nil {
		peers := make([]int, len(saved.Members))
		for j, rank := range saved.Members {
			peers[j] = r.root.WorldRank(rank)
		}
		c, err := r.rt.NewComm(idOf(saved.ID), peers, saved.topology())
		if err != nil {
			return err
		}
		c.SetName(saved.Name)
		r.comms[i] = c
	}
	// A rank may have finished a collective that another has yet to start, so the
	// position comes back. The counts of children and agreements never go back, since
	// their numbers must not be used twice.
	in := r.comms[i].Internal()
	now := in.Group.State()
	basis := saved.Basis
	basis.Meetings = 0 // the job may have other nodes now
	in.Group.Restore(collective.State{
		Collectives: saved.Collectives, Digest: saved.Digest, Basis: basis, Series: now.Series,
		Children: max(now.Children, saved.Children), Agreements: max(now.Agreements, saved.Agreements),
	})
	return nil
}

func (r *restart) makeWindow(ctx context.Context, v *variable, it *item) error {
	if _, live := v.window.Get(); !live {
		if err := v.window.Rebuild(r.comms[it.Comm], it.Window.Lengths); err != nil {
			return err
		}
	}
	v.window.Rename(pml.CommID(it.Window.Name))
	w, _ := v.window.Get()
	regions, _ := w.P.Regions()
	for _, region := range it.Window.Regions {
		buf, attached := regions[region.Number]
		buf, err := r.readRegion(ctx, it.Name, region, buf)
		if err == nil && !attached {
			w.P.SkipTo(region.Number)
			_, err = w.P.Attach(buf)
		}
		if err != nil {
			return err
		}
	}
	w.P.SkipTo(it.Window.NextRegion)
	return nil
}

// readRegion returns a region's memory, filled. buf is what it has already, if any.
func (r *restart) readRegion(ctx context.Context, name string, region regionRecord, buf []byte) ([]byte, error) {
	if region.At != nil {
		return r.variables.at(region.At, region.Bytes)
	}
	f, err := r.open(ctx, r.root.Rank(), regionFile(name, region.Number))
	if err == nil {
		err = checkSize(f, region.Bytes)
	}
	if err == nil && buf == nil {
		buf, err = r.engine.Alloc(region.Bytes)
	}
	if err != nil {
		return nil, err
	}
	return buf, fill(buf, f)
}

func (r *restart) makeRequest(v *variable, it *item) (err error) {
	if _, live := r.rt.Persistent(v.request()); live && !r.outdated[v] {
		return nil
	}
	saved := it.Request
	p := inside.Persistent{Operation: saved.Operation, Peer: saved.Peer, Tag: saved.Tag, Layout: pml.Layout{Signature: saved.Signature, Size: saved.Size}}
	var memory []byte
	if saved.At != nil {
		memory, err = r.variables.at(saved.At, saved.Bytes)
		if err != nil {
			return err
		}
	}
	p.Buf, err = strided.FromRecord(memory, int(saved.Size), saved.View)
	if err != nil {
		return err
	}
	v.v.Set(reflect.ValueOf(r.rt.NewPersistent(r.comms[it.Comm], p)))
	return nil
}
