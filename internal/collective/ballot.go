package collective

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A mark is a set of facts about one rank, each reported by somebody.
type mark uint8

const (
	markFailed         mark = 1 << iota
	markSuspected           // failed, but given up for silence alone
	markClosed              // left without taking part
	markUnacknowledged      // somebody has not acknowledged a failure of this rank

	allMarks = markUnacknowledged<<1 - 1
)

// A purpose is the set of operations that the ranks called.
type purpose uint8

const (
	forAgree purpose = 1 << iota
	forShrink
)

// A verdict is what is agreed on: one rank's view at first, and then all the
// views merged.
type verdict struct {
	flags    uint64
	purpose  purpose
	minority bool // too few ranks accepted it to rule out another, beyond a partition
	marks    []mark
}

func (v *verdict) merge(other verdict) {
	v.flags &= other.flags
	v.purpose |= other.purpose
	for rank, m := range other.marks {
		v.marks[rank] |= m
	}
}

// A step is a kind of message of the agreement.
type step uint8

const (
	stepReport  step = 1 + iota // to the coordinator: a view, or the proposal last accepted
	stepPropose                 // from it
	stepCommit                  // from it: the proposal is the decision
	stepAck                     // to it, for either of those
	stepDone                    // from it: everybody knows the decision
	stepDecided                 // to everybody: the decision, from a rank that is leaving
)

// A ballot is a message of the agreement. On the wire: the step, the purpose,
// the minority flag, a zero byte, 32 bits of proposer, 64 of flags, and a byte
// of marks for each rank.
type ballot struct {
	step step
	// proposer is one more than the rank that proposed the verdict, or zero if
	// it is only a view.
	proposer uint32
	verdict  verdict
}

const ballotHeader = 16

func (b ballot) encode() []byte {
	data := make([]byte, ballotHeader, ballotHeader+len(b.verdict.marks))
	data[0], data[1] = byte(b.step), byte(b.verdict.purpose)
	if b.verdict.minority {
		data[2] = 1
	}
	binary.LittleEndian.PutUint32(data[4:], b.proposer)
	binary.LittleEndian.PutUint64(data[8:], b.verdict.flags)
	for _, m := range b.verdict.marks {
		data = append(data, byte(m))
	}
	return data
}

var errBallot = errors.New("malformed message of an agreement")

func decodeBallot(data []byte, ranks int) (ballot, error) {
	if len(data) != ballotHeader+ranks {
		return ballot{}, fmt.Errorf("%w: %d bytes for %d ranks", errBallot, len(data), ranks)
	}
	b := ballot{
		step:     step(data[0]),
		proposer: binary.LittleEndian.Uint32(data[4:]),
		verdict:  verdict{binary.LittleEndian.Uint64(data[8:]), purpose(data[1]), data[2] == 1, make([]mark, ranks)},
	}
	var seen mark
	for rank, m := range data[ballotHeader:] {
		b.verdict.marks[rank] = mark(m)
		seen |= mark(m)
	}
	if b.step < stepReport || b.step > stepDecided || b.verdict.purpose > forAgree|forShrink ||
		data[2] > 1 || data[3] != 0 || uint64(b.proposer) > uint64(ranks) || seen > allMarks {
		return ballot{}, errBallot
	}
	return b, nil
}
