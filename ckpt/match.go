package ckpt

import (
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file matches the saved items with the protected variables, by their names and the
// changes that have been declared.

// A share is items of one saved rank.
type share struct {
	Rank  int
	Items []item
}

// A piece is what one rank has saved of a variable, and how that is read.
type piece struct {
	rank int
	*item
	*fit
}

// match makes sure that what is protected and what was saved differ only as declared, and sets
// r.pieces. The shares are in the order of their ranks.
func (r *restart) match(shares []share) error {
	r.pieces = make(map[*variable][]piece, len(r.variables.all))
	r.applied = make(map[changeID]bool)
	fits := make(fitCache)
	for _, s := range shares {
		for i := range s.Items {
			if err := r.matchItem(s.Rank, &s.Items[i], fits); err != nil {
				return err
			}
		}
	}
	for _, v := range r.variables.all {
		if len(r.pieces[v]) == 0 && !r.excuse(v) {
			return mismatchf("it holds nothing named %.100q: if that is new, declare %v, and if it had another name, ckpt.Renamed", v.name, Optional(v.name))
		}
	}
	for _, f := range fits {
		for _, id := range f.used {
			r.applied[id] = true
		}
	}
	return nil
}

func (r *restart) matchItem(rank int, it *item, fits fitCache) error {
	name, dropped, used := r.variables.changes.names.Follow(it.Name)
	r.apply(used)
	v := r.variables.byName[name]
	if dropped || v == nil && it.Absent {
		return nil
	}
	if v == nil {
		return mismatchf("it holds the %v %.100q, which is not protected now: declare %v, or ckpt.Renamed(%.100q, ...) with its new name",
			it.Form, it.Name, Dropped(name), name)
	}
	others := r.pieces[v]
	if n := len(others); n > 0 && others[n-1].rank == rank {
		return mismatchf("it holds both %.100q and %.100q, and each is now %.100q", others[n-1].Name, it.Name, name)
	}
	f, err := fits.find(&r.variables.changes, v, it)
	if err != nil {
		return mismatchf("%w: %.100q %w", mpi.ErrType, it.Name, err)
	}
	r.pieces[v] = append(others, piece{rank, it, f})
	return nil
}

// excuse reports whether the checkpoint may lack a variable, and notes that it does.
func (r *restart) excuse(v *variable) bool {
	excuses := r.variables.changes.names.Excuses(v.name)
	r.apply(excuses)
	return len(excuses) > 0
}

func (r *restart) apply(edits value.Edits) {
	for _, e := range edits {
		r.applied[changeID{Edit: e}] = true
	}
}

// followAnchors gives the present names to the variables in which windows and requests have their memory.
func (r *restart) followAnchors(_ *variable, it *item) error {
	var anchors []*anchor
	if it.Request != nil {
		anchors = append(anchors, it.Request.At)
	}
	if it.Window != nil {
		for _, region := range it.Window.Regions {
			anchors = append(anchors, region.At)
		}
	}
	for _, a := range anchors {
		if a == nil {
			continue
		}
		v := r.variables.successor(a.Name)
		if pieces := r.pieces[v]; len(pieces) == 0 || !pieces[0].sameMemory() {
			return mismatchf("its memory lay in %.100q, which has been dropped or has another type now: "+
				"declare %v too, and make the %v anew under another name", a.Name, Dropped(it.Name), it.Form)
		}
		a.Name = v.name
	}
	return nil
}

// droppedComms returns the names of the dropped items, by the indexes of the journal's
// communicators that only they have. Those are not made again.
func (r *restart) droppedComms() map[int]string {
	dropped := make(map[int]string)
	for _, it := range r.saved.Items {
		if it.Comm > 0 && !r.saved.Comms[it.Comm].World && r.variables.successor(it.Name) == nil {
			dropped[it.Comm] = it.Name
		}
	}
	for _, it := range r.saved.Items {
		if r.variables.successor(it.Name) != nil {
			delete(dropped, it.Comm)
		}
	}
	return dropped
}
