package ckpt

import (
	"context"
	"reflect"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// This file refuses saved messages that a changed program would not receive as they were meant.
// A message has only the kinds of its numbers, so three particles of two floats each would pass
// for two of three.

// checkMessages refuses a message on a dropped communicator, or one that may have a type which has changed.
func (r *restart) checkMessages(ctx context.Context) error {
	if r.saved.Messages == 0 || len(r.applied) == 0 {
		return nil
	}
	envelopes, _, err := r.readEnvelopes(ctx)
	dropped, changed := r.droppedComms(), r.changedTypes()
	allowed := OldMessages().id
	for _, e := range envelopes {
		if name, gone := dropped[e.comm]; gone {
			return mismatchf("%.100q cannot be dropped, since a message waits on its communicator: protect it as optional, and receive the message", name)
		}
		suspect := changed.fitting(e)
		if suspect == "" {
			continue
		}
		if !r.variables.changes.has(allowed) {
			return mismatchf("the saved message from rank %d with tag %d may hold %.300s that has changed, and messages are not converted: "+
				"declare %v if the program receives it with the type that it was sent with", e.source, e.tag, suspect, allowed)
		}
		r.applied[allowed] = true
	}
	return err
}

// changedTypes are the saved types that their variables no longer have.
type changedTypes struct {
	some bool
	// plain are those without pointers, by their wire signatures.
	plain map[uint32][]*layout.Shape
}

// fitting names a changed type that a message may hold, or returns "".
func (c changedTypes) fitting(e envelope) string {
	if e.size == 0 || e.plane != ofProgram {
		return ""
	}
	if e.signature == layout.EncodedValue && c.some { // its envelope does not say what is in it
		return "a type"
	}
	for _, s := range c.plain[e.signature] {
		if e.size%s.Size == 0 {
			return "a " + s.Text
		}
	}
	return ""
}

func (r *restart) changedTypes() changedTypes {
	changed := changedTypes{plain: make(map[uint32][]*layout.Shape)}
	for id := range r.applied {
		changed.some = changed.some || id.of != nil && id.Kind != savedAs
	}
	for _, v := range r.variables.all {
		pieces := r.pieces[v]
		if len(pieces) == 0 || !pieces[0].movesFields() {
			continue
		}
		kept := make(map[string]bool)
		if now, err := layout.ParseShape(v.spelling); err == nil {
			for _, s := range plainParts(now) {
				kept[s.Text] = true
			}
		}
		for _, s := range plainParts(pieces[0].saved) {
			if !kept[s.Text] {
				wire := layout.WireOf(s.Signature(), s.Size)
				changed.plain[wire] = append(changed.plain[wire], s)
			}
		}
	}
	return changed
}

// movesFields reports whether the type differs from the saved one in more than names.
func (f *fit) movesFields() bool {
	return slices.ContainsFunc(f.used, func(id changeID) bool { return id.Kind != value.Renamed && id.Kind != savedAs })
}

// plainParts returns the structs and arrays without pointers in a shape, which may be nil, and the
// elements of its slices that are numbers. Those are what a program would send.
func plainParts(whole *layout.Shape) (parts []*layout.Shape) {
	seen := make(map[*layout.Shape]bool)
	var visit func(s *layout.Shape, inSlice bool)
	visit = func(s *layout.Shape, inSlice bool) {
		if s == nil || seen[s] {
			return
		}
		seen[s] = true
		if s.Plain && s.Size > 0 && (inSlice || s.Kind == reflect.Struct || s.Kind == reflect.Array) {
			parts = append(parts, s)
		}
		visit(s.Key, false)
		visit(s.Elem, s.Kind == reflect.Slice)
		for _, m := range s.Members {
			visit(m.Shape, false)
		}
	}
	visit(whole, false)
	return parts
}
