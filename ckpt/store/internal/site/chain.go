package site

import (
	"cmp"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// This file adds to retention what increments need. Each function takes all the copies at some
// sites and those of them that are to go, and returns those that still are.

type copyAt struct {
	root string
	name format.Name
}

func (h Held) place() copyAt { return copyAt{h.Site.Root, h.Name} }

func placesOf(copies []Held) map[copyAt]bool {
	places := make(map[copyAt]bool, len(copies))
	for _, h := range copies {
		places[h.place()] = true
	}
	return places
}

// newestFirst orders copies, whether or not they have manifests. Of one checkpoint, those that have come first.
func newestFirst(copies []Held) []Held {
	generation := func(h Held) int {
		if h.Manifest == nil {
			return -1
		}
		return h.Manifest.Generation
	}
	return slices.SortedStableFunc(slices.Values(copies), func(a, b Held) int {
		return cmp.Or(cmp.Compare(b.Name.ID, a.Name.ID), cmp.Compare(generation(b), generation(a)))
	})
}

// SpareBases spares the latest copy of each base of an increment that stays, and all that one which
// is unread could build on. It orders the rest from the newest, so that no crash in their removal
// leaves an increment without its bases.
func SpareBases(all, going []Held) (rest []Held) {
	var (
		needed = make(map[uint64]uint64) // the origin of each ID
		unread []uint64
		goes   = placesOf(going)
	)
	// What builds on a copy comes before it.
	for _, h := range newestFirst(all) {
		origin, isBase := needed[h.Name.ID]
		if isBase && h.Manifest != nil { // with none, it may be the one
			isBase = h.Manifest.Origin == origin
			if isBase {
				delete(needed, h.Name.ID)
			}
		}
		mayNeed := func(id uint64) bool { return h.Name.ID < id && id-h.Name.ID <= format.MaxBases }
		if goes[h.place()] {
			if !isBase && !slices.ContainsFunc(unread, mayNeed) {
				rest = append(rest, h)
			}
			continue // whatever needs it names its bases too
		}
		if h.Unread {
			unread = append(unread, h.Name.ID)
		}
		for _, base := range h.Bases {
			needed[base.ID] = base.Origin
		}
	}
	return rest
}

// SpareSecondFull spares a full checkpoint if all that stay build on one. Several are kept so
// that the loss of one is not the loss of all.
func SpareSecondFull(all, going []Held) []Held {
	counts := func(h Held) bool { return h.Manifest != nil && h.Standing == InLine && !h.Bad }
	fulls, increments := make(map[format.Link]bool), false
	goes := placesOf(going)
	for _, h := range all {
		if counts(h) && !goes[h.place()] {
			fulls[h.Manifest.Full()] = true
			increments = increments || len(h.Manifest.Bases) > 0
		}
	}
	going = newestFirst(going)
	at := slices.IndexFunc(going, func(h Held) bool { return counts(h) && len(h.Manifest.Bases) == 0 && !fulls[h.Manifest.Link()] })
	if len(fulls) > 1 || !increments || at < 0 {
		return going
	}
	return slices.Delete(going, at, at+1)
}
