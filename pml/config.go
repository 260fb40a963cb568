package pml

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// Config describes one rank's engine. Only Rails is required.
type Config struct {
	// Rails names the rank, and the transports that it may use. Its Policy runs with the engine
	// locked, and is dropped if it takes over a second.
	Rails bml.Config
	// Checksum must be the same on every rank.
	Checksum Checksum
	// A message of up to EagerLimit bytes goes as one frame, and one of up to
	// PipelineLimit as several, without asking the receiver. A longer one
	// waits for its receive, and moves in chunks of ChunkSize unless remote
	// memory moves it. Zero leaves a threshold to the rail, and none can be
	// over btl.MaxPayloadLimit.
	EagerLimit, PipelineLimit, ChunkSize int
	// UnexpectedLimit bounds the memory for messages that arrive before their
	// receives: from 16 KiB to 1 GiB, and 64 MiB if it is zero.
	UnexpectedLimit int

	// OnOpen, if not nil, is called by New with the engine that it is about to return.
	OnOpen func(*Engine)
	// OnEnding, if not nil, is called when this rank is to end. OnGivenUp is called when this
	// rank has given another up without proof, so that a launcher can make sure of its end. Each
	// call has a goroutine of its own.
	OnEnding  func(Ending)
	OnGivenUp func(rank int, incarnation uint32, cause error)

	// Internal is for Railyard's own layers. A program leaves it zero.
	Internal plumbing.Config
}

const (
	minUnexpectedLimit     = 16 << 10
	defaultUnexpectedLimit = 64 << 20
	maxUnexpectedLimit     = credit.MaxPool
)

// Checksum says which frames carry checksums.
type Checksum uint8

// The choices of Checksum.
const (
	ChecksumAuto   Checksum = iota // those on rails that are not intact
	ChecksumAlways                 // all
	ChecksumNever                  // none
)

// String returns the choice as a user writes it.
func (c Checksum) String() string {
	if names := [...]string{"auto", "always", "never"}; int(c) < len(names) {
		return names[c]
	}
	return fmt.Sprintf("Checksum(%d)", uint8(c))
}

// complete checks cfg and fills in its defaults.
func (cfg *Config) complete() error {
	cfg.UnexpectedLimit = cmp.Or(cfg.UnexpectedLimit, defaultUnexpectedLimit)
	cfg.Rails.PeerTimeout = cmp.Or(cfg.Rails.PeerTimeout, bml.DefaultPeerTimeout)
	completeTransports(&cfg.Rails)
	switch {
	case cfg.Checksum > ChecksumNever:
		return errs.Invalid("unknown %v", cfg.Checksum)
	case min(cfg.EagerLimit, cfg.PipelineLimit, cfg.ChunkSize) < 0,
		max(cfg.EagerLimit, cfg.PipelineLimit, cfg.ChunkSize) > btl.MaxPayloadLimit:
		return errs.Invalid("the eager limit %d, pipeline limit %d and chunk size %d must each be from 0 to %d",
			cfg.EagerLimit, cfg.PipelineLimit, cfg.ChunkSize, btl.MaxPayloadLimit)
	case cfg.UnexpectedLimit < minUnexpectedLimit || cfg.UnexpectedLimit > maxUnexpectedLimit:
		return errs.Invalid("the unexpected limit %d must be from %d to %d", cfg.UnexpectedLimit, minUnexpectedLimit, maxUnexpectedLimit)
	}
	return nil
}

// limits returns the thresholds for a route, after the user's wishes.
func (cfg *Config) limits(r *bml.Route) bml.Limits {
	l, preferred := r.Limits(), r.Paths()[0].MaxPayload()
	l.Eager = min(cmp.Or(cfg.EagerLimit, l.Eager), preferred)
	l.Chunk = min(cmp.Or(cfg.ChunkSize, l.Chunk), preferred)
	l.Pipeline = cmp.Or(cfg.PipelineLimit, max(l.Pipeline, l.Eager))
	l.Eager = min(l.Eager, l.Pipeline)
	return l
}

// A card starts with what two ranks must agree on, or know, before their first
// frame. The card of the rails follows.
//
//	0 wire version u16
//	2 checksum     u8
//	3 credit floor u32
//	7 TLS          u8
//	8 replay       u8
const cardPrefix = 9

// The words for the values of a card's last two bytes.
var (
	tlsWords    = []string{"auto", "on", "off"}
	replayWords = []string{"off", "on"}
)

var le = binary.LittleEndian

// Card returns what other ranks need to reach this one.
func (e *Engine) Card() []byte {
	card := le.AppendUint16(nil, wire.Version)
	card = append(card, byte(e.cfg.Checksum))
	card = le.AppendUint32(card, uint32(e.credit.Floor()))
	card = append(card, e.cfg.tlsByte(), e.cfg.replayByte())
	return append(card, e.rails.Card()...)
}

func (cfg *Config) tlsByte() byte {
	switch {
	case cfg.Rails.TLS:
		return 1
	case cfg.Rails.NoTLS:
		return 2
	}
	return 0
}

func (cfg *Config) replayByte() byte {
	if cfg.Internal.Replay != nil {
		return 1
	}
	return 0
}

// disagree describes what this rank and another have set differently. Both say it in the same words.
func (cfg *Config) disagree(other int, ours, theirs byte, words []string, name, variable string) error {
	if int(theirs) >= len(words) {
		return fmt.Errorf("malformed card: rank %d has an unknown value for %s", other, name)
	}
	ranks, values := [2]int{cfg.Rails.Rank, other}, [2]byte{ours, theirs}
	first := 0
	if words[theirs] > words[ours] {
		first = 1
	}
	return fmt.Errorf("rank %d has %s %s, and rank %d has it %s: give every rank the same %s",
		ranks[first], name, words[values[first]], ranks[1-first], words[values[1-first]], variable)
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
	switch theirs := Checksum(data[2]); {
	case card.Size != cfg.Rails.Size:
		err = fmt.Errorf("rank %d is in a job of %d ranks, and this rank in one of %d", card.Rank, card.Size, cfg.Rails.Size)
	case theirs != cfg.Checksum:
		err = fmt.Errorf("rank %d has the checksum setting %q, and this rank %q: give every rank the same", card.Rank, theirs, cfg.Checksum)
	case data[7] != cfg.tlsByte():
		err = cfg.disagree(card.Rank, cfg.tlsByte(), data[7], tlsWords, "TLS", "RAILYARD_TLS")
	case data[8] != cfg.replayByte():
		err = cfg.disagree(card.Rank, cfg.replayByte(), data[8], replayWords, "replay", "RAILYARD_RECOVER")
	case floor > credit.MaxFloor:
		err = fmt.Errorf("malformed card: rank %d grants %d bytes of credit; the limit is %d", card.Rank, floor, credit.MaxFloor)
	}
	return card, floor, err
}
