package pml

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/bml"
)

// A card starts with what two ranks must agree on, or know, before their first
// frame. The card of the rails follows.
//
//	0 wire version u16
//	2 checksum     u8
//	3 credit floor u32
//	7 switches     u8
const cardPrefix = 8

// The switches.
const (
	cardTLS = 1 << iota
	cardReplay
)

// Card returns what other ranks need to reach this one.
func (e *Engine) Card() []byte {
	card := le.AppendUint16(nil, wireVersion)
	card = append(card, byte(e.cfg.Checksum))
	card = le.AppendUint32(card, uint32(e.credit.floor))
	card = append(card, e.switches())
	return append(card, e.rails.Card()...)
}

func (e *Engine) switches() byte {
	return byte(bit(e.cfg.Rails.TLS)*cardTLS | bit(e.replay != nil)*cardReplay)
}

// disagree describes a switch that this rank and another have set differently.
func (e *Engine) disagree(other int, flag byte, name, variable string) error {
	on, off := other, e.cfg.Rails.Rank
	if e.switches()&flag != 0 {
		on, off = off, on
	}
	return fmt.Errorf("rank %d has %s on, and rank %d has it off: give every rank the same %s", on, name, off, variable)
}

// AddPeers makes the ranks of the cards reachable, and opens no connection. The
// engine keeps the cards. One for a rank that is known already is ignored,
// unless it is of a later incarnation, which then replaces the earlier one. If
// any card is malformed or disagrees with this rank's settings, none is added.
func (e *Engine) AddPeers(cards ...[]byte) error {
	e.enter()
	defer e.unlock()
	if e.closer.begun {
		return e.errorOf("add peers", e.closer.closed())
	}
	if err := e.addPeers(cards); err != nil {
		return e.errorOf("add peers", err)
	}
	return nil
}

func (e *Engine) addPeers(cards [][]byte) error {
	fresh := make([]bml.Card, 0, len(cards))
	floors := make(map[int]uint32, len(cards))
	for i, data := range cards {
		card, floor, err := e.parseCard(data)
		if err != nil {
			return fmt.Errorf("card %d of %d: %w", i+1, len(cards), err)
		}
		if _, repeated := floors[card.Rank]; repeated {
			return fmt.Errorf("two cards are of rank %d", card.Rank)
		}
		floors[card.Rank] = floor
		known := e.peers.known[card.Rank]
		if !known.added || card.Incarnation > known.incarnation && card.Rank != e.cfg.Rails.Rank {
			fresh = append(fresh, card)
		}
	}
	for _, card := range fresh {
		if e.supersedes(card) {
			e.replace(card.Rank)
		}
	}
	e.rails.AddPeers(fresh)
	for _, card := range fresh {
		replaced := e.supersedes(card)
		e.peers.known[card.Rank] = identity{added: true, incarnation: card.Incarnation, floor: floors[card.Rank]}
		if replaced {
			e.succeed(card.Rank)
		} else if p := e.peers.byRank[card.Rank]; p != nil {
			e.disconnect(p) // its verdict came before its card
		}
	}
	e.sendDue()
	return nil
}

func (e *Engine) parseCard(data []byte) (card bml.Card, floor uint32, err error) {
	if len(data) < cardPrefix {
		return card, 0, errors.New("malformed card: it is cut short")
	}
	if v := le.Uint16(data); v != wireVersion {
		return card, 0, fmt.Errorf("its rank speaks wire version %d, and this one %d: build every rank with one release", v, wireVersion)
	}
	if card, err = bml.ParseCard(data[cardPrefix:]); err != nil {
		return card, 0, err
	}
	floor = le.Uint32(data[3:])
	switch theirs := Checksum(data[2]); {
	case card.Size != e.cfg.Rails.Size:
		err = fmt.Errorf("rank %d is in a job of %d ranks, and this rank in one of %d", card.Rank, card.Size, e.cfg.Rails.Size)
	case theirs != e.cfg.Checksum:
		err = fmt.Errorf("rank %d has the checksum setting %q, and this rank %q: give every rank the same", card.Rank, theirs, e.cfg.Checksum)
	case (data[7]^e.switches())&cardTLS != 0:
		err = e.disagree(card.Rank, cardTLS, "TLS", "RAILYARD_TLS")
	case (data[7]^e.switches())&cardReplay != 0:
		err = e.disagree(card.Rank, cardReplay, "replay", "RAILYARD_RECOVER")
	case floor > maxFloor:
		err = fmt.Errorf("malformed card: rank %d grants %d bytes of credit; the limit is %d", card.Rank, floor, maxFloor)
	}
	return card, floor, err
}
