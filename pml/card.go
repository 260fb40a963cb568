package pml

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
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

var le = binary.LittleEndian

// Card returns what other ranks need to reach this one.
func (e *Engine) Card() []byte {
	card := le.AppendUint16(nil, wire.Version)
	card = append(card, byte(e.cfg.Checksum))
	card = le.AppendUint32(card, uint32(e.credit.Floor()))
	card = append(card, e.cfg.switches())
	return append(card, e.rails.Card()...)
}

func (cfg *Config) switches() (bits byte) {
	if cfg.Rails.TLS {
		bits |= cardTLS
	}
	if cfg.Internal.Replay != nil {
		bits |= cardReplay
	}
	return bits
}

// disagree describes a switch that this rank and another have set differently.
func (cfg *Config) disagree(other int, flag byte, name, variable string) error {
	on, off := other, cfg.Rails.Rank
	if cfg.switches()&flag != 0 {
		on, off = off, on
	}
	return fmt.Errorf("rank %d has %s on, and rank %d has it off: give every rank the same %s", on, name, off, variable)
}

// parseCard reads another rank's card, and checks it against this rank's settings.
func (cfg *Config) parseCard(data []byte) (card bml.Card, floor uint32, err error) {
	if len(data) < cardPrefix {
		return card, 0, errors.New("malformed card: it is cut short")
	}
	if v := le.Uint16(data); v != wire.Version {
		return card, 0, fmt.Errorf("its rank speaks wire version %d, and this one %d: build every rank with one release", v, wire.Version)
	}
	if card, err = bml.ParseCard(data[cardPrefix:]); err != nil {
		return card, 0, err
	}
	floor = le.Uint32(data[3:])
	switch theirs, differing := Checksum(data[2]), data[7]^cfg.switches(); {
	case card.Size != cfg.Rails.Size:
		err = fmt.Errorf("rank %d is in a job of %d ranks, and this rank in one of %d", card.Rank, card.Size, cfg.Rails.Size)
	case theirs != cfg.Checksum:
		err = fmt.Errorf("rank %d has the checksum setting %q, and this rank %q: give every rank the same", card.Rank, theirs, cfg.Checksum)
	case differing&cardTLS != 0:
		err = cfg.disagree(card.Rank, cardTLS, "TLS", "RAILYARD_TLS")
	case differing&cardReplay != 0:
		err = cfg.disagree(card.Rank, cardReplay, "replay", "RAILYARD_RECOVER")
	case floor > credit.MaxFloor:
		err = fmt.Errorf("malformed card: rank %d grants %d bytes of credit; the limit is %d", card.Rank, floor, credit.MaxFloor)
	}
	return card, floor, err
}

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
			t.retire(card.Rank)
		}
	}
	e.rails.AddPeers(fresh)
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
