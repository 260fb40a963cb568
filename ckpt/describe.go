package ckpt

import (
	"fmt"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

var errRootFreed = invalidf("the communicator that Open was given has been freed")

// describe fills in the journal, except for what is known only once the data are written.
func (s *snapshot) describe() error {
	m := s.m
	s.comms = make(map[*pml.Comm]savedPlane)
	s.ranks = ranksOf(m.root)
	if !m.root.Internal().Live() {
		return errRootFreed
	}
	if m.rt.Partitioned() {
		return invalidf("a partitioned request has been started, and not waited for")
	}
	if _, err := s.addComm(m.root); err != nil {
		return err
	}
	if world := m.root.Runtime().World(); world.Size() == m.root.Size() {
		if _, err := s.addComm(world); err != nil {
			return err
		}
	}
	s.Identity = m.cfg.Identity
	s.Items = make([]item, len(m.variables.all))
	for i, v := range m.variables.all {
		s.Items[i] = item{
			Name: v.name, Form: v.form, Block: v.block, Type: v.spelling, PerRank: v.adopt != nil,
			Fields: v.fields, Steady: v.steadyLengths(), Comm: noComm,
		}
		if err := s.describeVariable(v, &s.Items[i]); err != nil {
			return fmt.Errorf("%.100q: %w", v.name, err)
		}
	}
	// Only now is every communicator known.
	for i, v := range m.variables.all {
		if v.Kind == kindRequest {
			s.describeRequest(v, &s.Items[i])
		}
	}
	return s.checkFetched()
}

// checkFetched refuses a one-sided read whose result would be in no checkpoint. It cannot
// be made again after a restart, since its source may have changed.
func (s *snapshot) checkFetched() error {
	for _, buf := range s.m.cuts.Fetched() {
		inRegion := func(r regionFileData) bool {
			_, within := layout.Offset(r.data, buf)
			return within
		}
		inValue := func(v *variable) bool { return v.Kind == kindEncoded && value.Holds(v.v, buf) }
		if s.m.variables.locate(buf) == nil && !slices.ContainsFunc(s.regions, inRegion) && !slices.ContainsFunc(s.m.variables.all, inValue) {
			return invalidf("it has not waited for an Iget of %d bytes, whose buffer is not protected: wait for it first, or protect the buffer", len(buf))
		}
	}
	return nil
}

// ranksOf returns c's ranks, by their ranks in the world.
func ranksOf(c *mpi.Comm) map[int]int {
	ranks := make(map[int]int, c.Size())
	for rank := range c.Size() {
		ranks[c.WorldRank(rank)] = rank
	}
	return ranks
}

func (s *snapshot) describeVariable(v *variable, it *item) (err error) {
	switch v.Kind {
	case kindBlock:
		if want := v.block.WithGhosts().Volume(); v.v.Len() != want {
			return invalidf("it has %d elements, and its block has %d", v.v.Len(), want)
		}
	case kindList:
		it.Length = v.v.Len()
	case kindComm:
		live := v.comm().Internal().Live()
		it.Absent = !live
		if live {
			it.Comm, err = s.addComm(v.comm())
		}
	case kindRequest:
		if p, live := s.m.rt.Persistent(v.request()); live && p.Operation == inside.Other {
			return invalidf("a persistent collective cannot be protected, and need not be: set it up before Restore, or again after")
		}
	case kindWindow:
		w, live := v.window.Get()
		it.Absent = !live
		if live {
			it.Window = s.describeWindow(v.name, w)
			it.Comm, err = s.addComm(w.Comm)
		}
	}
	return err
}

// addComm adds a live communicator to the journal, unless it is there, and returns its index.
func (s *snapshot) addComm(c *mpi.Comm) (int, error) {
	in := c.Internal()
	if saved, ok := s.comms[in.P]; ok {
		return saved.index, nil
	}
	if err := checkNoCollective(c); err != nil {
		return 0, err
	}
	r, err := commRecordOf(c, s.m.root, s.ranks)
	if err != nil {
		return 0, err
	}
	state := in.Group.State()
	r.Collectives = state.Collectives
	r.Children = state.Children
	r.Agreements = state.Agreements
	r.Digest = state.Digest
	r.Basis = state.Basis
	i := len(s.Comms)
	s.Comms = append(s.Comms, r)
	for p := range ofPost + 1 {
		s.comms[p.on(in)] = savedPlane{i, p}
	}
	return i, nil
}

// checkNoCollective refuses a live communicator on which a collective is open.
func checkNoCollective(c *mpi.Comm) error {
	if open := c.Internal().Group.Open(); open != "" {
		return invalidf("a collective, %s, is open on communicator %q", open, c.Name())
	}
	return nil
}

// commRecordOf describes a live communicator, apart from its counters. ranks is ranksOf(root).
func commRecordOf(c, root *mpi.Comm, ranks map[int]int) (commRecord, error) {
	in := c.Internal()
	r := commRecord{
		ID: uint64(in.Both.ID()), Name: c.Name(), World: c == c.Runtime().World(), Members: make([]int, in.Both.Size()),
		Graph: in.Graph, Divide: in.Divide,
	}
	r.Self = !r.World && len(r.Members) == 1 && c == c.Runtime().Self()
	for i := range r.Members {
		rank, ok := ranks[in.Both.Peer(i)]
		if !ok || c.Runtime() != root.Runtime() {
			return r, invalidf("the communicator has ranks that take no part in the checkpoint")
		}
		r.Members[i] = rank
	}
	if in.Grid != nil {
		r.HasGrid = true
		r.Dims = in.Grid.Dims
		r.Periodic = in.Grid.Periodic
	}
	return r, nil
}

func (s *snapshot) describeWindow(name string, w inside.Window[*mpi.Comm]) *windowRecord {
	regions, next := w.P.Regions()
	r := &windowRecord{Name: uint64(w.Name), Lengths: w.Lengths, NextRegion: next, Shared: w.Shared}
	for _, number := range slices.Sorted(maps.Keys(regions)) {
		buf := regions[number]
		at := s.m.variables.locate(buf)
		r.Regions = append(r.Regions, regionRecord{number, len(buf), at})
		if at == nil {
			s.regions = append(s.regions, regionFileData{regionFile(name, number), buf})
		}
	}
	return r
}

func (s *snapshot) describeRequest(v *variable, it *item) {
	p, live := s.m.rt.Persistent(v.request())
	it.Absent = !live
	if !live {
		return
	}
	it.Request = s.m.variables.requestRecordOf(p)
	if saved, ok := s.comms[p.Comm]; ok {
		it.Comm = saved.index
	}
}

func (vs *variables) requestRecordOf(p inside.Persistent) *requestRecord {
	return &requestRecord{
		Operation: p.Operation, Peer: p.Peer, Tag: p.Tag,
		Signature: p.Layout.Signature, Size: p.Layout.Size, Bytes: len(p.Buf.Memory()), At: vs.locate(p.Buf.Memory()),
		View: p.Buf.Record(),
	}
}
