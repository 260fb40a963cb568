package ckpt

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// ProtectPerRank is [Manager.Protect] for a slice or a value of which each rank has its own, such as
// the state of a generator or a tally, so that it can be restored onto any number of ranks. The
// name may be one that an earlier program gave to Protect.
//
// On the number of ranks that saved it, each gets its own state back. On another, Restore calls
// adopt and gives the variable what that returns. adopt gets the number of ranks that saved, and
// a function that returns the state of any of them for as long as it runs.
//
// adopt is called once the blocks, the lists and the shared variables are back. It may neither
// communicate nor call the manager, and may be called more than once. Its error fails Restore on every rank.
func ProtectPerRank[T any](m *Manager, name string, state *T, adopt func(ranks int, saved func(rank int) (T, error)) (T, error)) error {
	return m.protect("ProtectPerRank", name, state, func(v *variable) error {
		switch {
		case !v.isData():
			return invalidf("a %s cannot be the state of a rank", v.Kind)
		case adopt == nil:
			return invalidf("it needs a function that makes a rank's state from those of another number of ranks")
		}
		v.adopt = func(ranks int, saved func(int) (reflect.Value, error)) (reflect.Value, error) {
			result, err := adopt(ranks, func(rank int) (state T, _ error) {
				read, err := saved(rank)
				if err == nil {
					reflect.ValueOf(&state).Elem().Set(read)
				}
				return state, err
			})
			return reflect.ValueOf(&result).Elem(), err
		}
		return nil
	})
}

// checkStates makes sure that each rank has saved its state.
func (r *restart) checkStates(v *variable, pieces []piece) error {
	if len(pieces) < r.from.Ranks && !r.excuse(v) {
		return mismatchf("only %d of the %d ranks saved it: declare %v to take what the program gives for the others", len(pieces), r.from.Ranks, Optional(v.name))
	}
	return nil
}

// pieceOf returns the piece that a rank has saved, if there is one.
func pieceOf(rank int, pieces []piece) []piece {
	at, found := slices.BinarySearchFunc(pieces, rank, func(p piece, rank int) int { return p.rank - rank })
	if !found {
		return nil
	}
	return pieces[at : at+1]
}

// adoptStates has the program make this rank's states from those of another number of ranks.
func (r *restart) adoptStates(ctx context.Context, loader *value.Loader) error {
	return r.eachSaved(func(v *variable, _ []piece) error {
		if v.adopt == nil {
			return nil
		}
		r.adopted = true
		states := &savedStates{r: r, v: v}
		result, err := v.adopt(r.from.Ranks, func(rank int) (reflect.Value, error) { return states.read(ctx, rank) })
		if unread := states.close(); unread != nil {
			return unread
		}
		if err != nil {
			return err
		}
		if err := r.keepingPinned(v, func() error { return assign(v.v, result, loader) }); err != nil {
			return err
		}
		return loader.Finish()
	})
}

// savedStates lends the saved states of one variable to the program's function.
type savedStates struct {
	mu sync.Mutex
	r  *restart // nil once the function has returned
	v  *variable
	// err is the first failure to read. It fails Restore even if the function makes light of it,
	// since another incarnation of the rank might have no such failure.
	err error
}

func (s *savedStates) read(ctx context.Context, rank int) (state reflect.Value, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.r == nil:
		return state, invalidf("the saved states of %.100q can be read only until the function that was given them returns", s.v.name)
	case rank < 0 || rank >= s.r.from.Ranks:
		return state, invalidf("the state of rank %d was asked for, and the ranks that saved are 0 to %d", rank, s.r.from.Ranks-1)
	}
	// The state starts as a copy of the variable, for the sake of the fields that were not saved.
	state, err = value.Clone(s.v.v)
	if p := pieceOf(rank, s.r.pieces[s.v]); err == nil && p != nil {
		err = s.r.loadApart(ctx, state, p[0])
	}
	if s.err == nil {
		s.err = err
	}
	return state, err
}

func (s *savedStates) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.r = nil
	return s.err
}
