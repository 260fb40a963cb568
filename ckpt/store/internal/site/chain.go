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

// staying returns the copies with manifests that are not going.
func staying(all, going []Held) []Held {
	goes := make(map[copyAt]bool, len(going))
	for _, h := range going {
		goes[copyAt{h.Site.Root, h.Name}] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(h Held) bool { return h.Manifest == nil || goes[copyAt{h.Site.Root, h.Name}] })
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

// SpareBases spares one copy of each base of an increment that stays. It orders the rest from
// the newest, so that no crash in their removal leaves an increment without its bases.
func SpareBases(all, going []Held) []Held {
	needed := make(map[uint64]uint64) // the origin of each ID
	stay := staying(all, going)
	for _, h := range stay {
		for _, base := range h.Manifest.Bases {
			needed[base.ID] = base.Origin
		}
	}
	meets := func(h Held) bool {
		origin, ok := needed[h.Name.ID]
		if ok && h.Manifest != nil && h.Manifest.Origin == origin {
			delete(needed, h.Name.ID)
			return true
		}
		return ok && h.Manifest == nil // it may be the one
	}
	for _, h := range stay {
		meets(h)
	}
	var rest []Held
	for _, h := range newestFirst(going) {
		if !meets(h) {
			rest = append(rest, h)
		}
	}
	return rest
}

// SpareSecondFull spares a full checkpoint if all that stay build on one. Several are kept so
// that the loss of one is not the loss of all.
func SpareSecondFull(all, going []Held) []Held {
	counts := func(h Held) bool { return h.Manifest != nil && h.Standing == InLine && !h.Bad }
	fulls, increments := make(map[format.Link]bool), false
	for _, h := range staying(all, going) {
		if counts(h) {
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
