package pml

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/membership"
)

// This file is how ranks join the job and leave it. Package membership decides when one has left.

// AddPeers makes the ranks of the cards reachable, and opens no connection. The
// engine keeps the cards. One for a rank that is known already is ignored,
// unless it is of a later incarnation, which then replaces the earlier one. If
// any card is malformed or disagrees with this rank's settings, none is added.
func (e *Engine) AddPeers(cards ...[]byte) error {
	e.enter()
	defer e.unlock()
	if e.closer.begun {
		return e.errorOf("AddPeers", e.closer.closed())
	}
	if err := e.peers.add(cards); err != nil {
		return e.errorOf("AddPeers", err)
	}
	return nil
}

func (t *peerTable) add(cards [][]byte) error {
	e := t.e
	fresh := make([]bml.Card, 0, len(cards))
	floors := make(map[int]uint32, len(cards))
	for i, data := range cards {
		card, floor, err := e.cfg.parseCard(data)
		if err != nil {
			return fmt.Errorf("card %d of %d: %w", i+1, len(cards), err)
		}
		if _, repeated := floors[card.Rank]; repeated {
			return fmt.Errorf("two cards are of rank %d", card.Rank)
		}
		floors[card.Rank] = floor
		known := t.known[card.Rank]
		if !known.added || card.Incarnation > known.incarnation && card.Rank != e.rank() {
			fresh = append(fresh, card)
		}
	}
	for _, card := range fresh {
		if t.supersedes(card) {
			t.supersede(card.Rank)
		}
	}
	if err := e.rails.AddPeers(fresh); err != nil {
		return err
	}
	for _, card := range fresh {
		replaced := t.supersedes(card)
		t.known[card.Rank] = identity{added: true, incarnation: card.Incarnation, floor: floors[card.Rank]}
		if replaced {
			t.succeed(card.Rank)
		} else if p := t.byRank[card.Rank]; p != nil {
			p.Disconnect() // its verdict came before its card
		}
	}
	e.sendDue()
	return nil
}

// supersedes reports whether a card is of a later incarnation than one that has
// been added, or of which only a verdict is known.
func (t *peerTable) supersedes(card bml.Card) bool {
	known := t.known[card.Rank]
	return card.Incarnation > known.incarnation && (known.added || t.byRank[card.Rank] != nil)
}

// PeerFailed gives proof that an incarnation of a rank has died. The verdict is
// final, and spreads to the other ranks.
func (e *Engine) PeerFailed(rank int, incarnation uint32, cause error) {
	if cause == nil {
		cause = errors.New("it died")
	}
	e.addVerdict(membership.Verdict{Rank: rank, Incarnation: incarnation, Cause: worded{cause.Error(), cause}, Proved: true})
}

// A worded error has had its text taken, so that printing it runs no code of the program's.
type worded struct {
	text string
	err  error
}

func (w worded) Error() string { return w.text }
func (w worded) Unwrap() error { return w.err }

// PeerLeft says that an incarnation of a rank has closed its engine. A rank says
// goodbye itself, but only to those that it has been in contact with.
func (e *Engine) PeerLeft(rank int, incarnation uint32) {
	e.addVerdict(membership.Verdict{Rank: rank, Incarnation: incarnation})
}

func (e *Engine) addVerdict(v membership.Verdict) {
	e.enter()
	defer e.unlock()
	if uint(v.Rank) < uint(e.cfg.Rails.Size) && !e.closer.ended {
		e.job.Add(v)
		e.background.handOver()
	}
}

// Watch makes the ranks keep each other informed of how they end. Without it, a rank learns
// that only of peers that it has dealt with, and through [Engine.PeerFailed] and
// [Engine.PeerLeft]. Every rank of the job calls it or none does, once all have been added. It
// opens a connection to at most log2(size) of them. It is not for jobs that replace ranks.
func (e *Engine) Watch() {
	e.enter()
	defer e.unlock()
	if e.job.Watch() {
		e.rails.SetUnsupervised()
		e.timers.tickHealth(e.sched.Now()) // so that a pause is noticed from now on
		e.sendDue()
	}
}

// A jobHost is the engine as a [membership.Host].
type jobHost Engine

func (h *jobHost) Find(rank int) *membership.Member {
	if p := h.peers.byRank[rank]; p != nil {
		return &p.member
	}
	return nil
}

func (h *jobHost) Reach(rank int) *membership.Member { return &h.peers.get(rank).member }

func (h *jobHost) Record(rank int) *membership.Member {
	if h.peers.byRank[rank] == nil {
		h.peers.byRank[rank] = h.peers.bare(rank)
	}
	return h.Find(rank)
}

func (h *jobHost) Members() iter.Seq[*membership.Member] {
	return func(yield func(*membership.Member) bool) {
		for _, p := range h.peers.used {
			if !yield(&p.member) {
				return
			}
		}
	}
}

func (h *jobHost) Incarnation(rank int) uint32 { return h.peers.known[rank].incarnation }
func (h *jobHost) Node(rank int) string        { return h.rails.Node(rank) }
func (h *jobHost) Flush()                      { (*Engine)(h).flush() }
func (h *jobHost) WantTick()                   { h.timers.restless = true }
func (h *jobHost) Replaces() bool              { return (*Engine)(h).replacesRanks() }
func (h *jobHost) Expire(cause error)          { h.closer.expire(cause) }
func (h *jobHost) Aborted(code int, why error) { h.closer.noteEnding(Ending{code, why}) }

func (h *jobHost) Paused(within time.Duration) time.Duration {
	return h.timers.paused(h.sched.Now(), within)
}

// Drain polls until some rounds in a row find nothing, or for many rounds.
func (h *jobHost) Drain() {
	const idleRounds, maxRounds = 64, 1 << 14
	for idle, rounds := 0, 0; idle < idleRounds && rounds < maxRounds; rounds++ {
		idle++
		if h.rails.Poll() {
			idle = 0
		}
	}
	(*Engine)(h).sendDue()
}

func (h *jobHost) GaveUp(rank int, incarnation uint32, cause error) {
	if tell := h.cfg.OnGivenUp; tell != nil {
		h.sched.Go(func() { tell(rank, incarnation, cause) })
	}
}
