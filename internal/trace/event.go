// Package trace makes one timeline of a job. Each rank's Recorder sends its events to
// the launcher in batches, and the launcher's Writer turns them into the JSON of the
// Trace Event Format, which Perfetto opens.
package trace

import (
	"encoding/binary"
	"errors"
	"time"
)

// A Kind says what an event is.
type Kind uint8

// The kinds of event.
const (
	// Sent is a message that has been given its number, and Arrived one whose first
	// frame has come. The two ends of one message have the same Number.
	Sent Kind = iota
	Arrived
	// These are operations, from their start until they were complete.
	Send
	Receive
	Probe
	// Collective is a whole collective, whose Name has its algorithm too.
	Collective
	// Lost stands for Number events that the launcher was too slow to take.
	Lost

	kinds
)

// An Event is something that happened on one rank.
type Event struct {
	Kind   Kind
	Failed bool
	// Start and End are on the machine's monotonic clock.
	Start, End time.Duration
	// Peer is a rank of the job, or negative if there is none. Incarnation is its incarnation.
	Peer, Tag   int
	Incarnation uint32
	Size        uint64
	// Number counts the messages between two incarnations, in one direction.
	Number uint64
	// Comm names the communicator. Only the first maxName bytes of it and of Name are kept.
	Comm, Name string
}

const (
	fixedSize = 48
	maxName   = 255
)

var le = binary.LittleEndian

func (e *Event) append(b []byte) []byte {
	comm, name := e.Comm[:min(len(e.Comm), maxName)], e.Name[:min(len(e.Name), maxName)]
	failed := byte(0)
	if e.Failed {
		failed = 1
	}
	b = append(b, byte(e.Kind), failed, byte(len(comm)))
	b = le.AppendUint32(le.AppendUint32(le.AppendUint32(b, uint32(e.Peer)), uint32(e.Tag)), e.Incarnation)
	b = le.AppendUint64(le.AppendUint64(b, uint64(e.Start)), uint64(e.End))
	b = append(le.AppendUint64(le.AppendUint64(b, e.Size), e.Number), byte(len(name)))
	return append(append(b, comm...), name...)
}

var errMalformed = errors.New("a batch of events is malformed")

// cut reads the first event of a batch, and returns the rest.
func cut(b []byte) (e Event, rest []byte, err error) {
	if len(b) < fixedSize || len(b) < fixedSize+int(b[2])+int(b[47]) || Kind(b[0]) >= kinds {
		return e, nil, errMalformed
	}
	middle := fixedSize + int(b[2])
	end := middle + int(b[47])
	return Event{
		Kind: Kind(b[0]), Failed: b[1] != 0, Peer: int(int32(le.Uint32(b[3:]))), Tag: int(int32(le.Uint32(b[7:]))), Incarnation: le.Uint32(b[11:]),
		Start: time.Duration(le.Uint64(b[15:])), End: time.Duration(le.Uint64(b[23:])),
		Size: le.Uint64(b[31:]), Number: le.Uint64(b[39:]), Comm: string(b[fixedSize:middle]), Name: string(b[middle:end]),
	}, b[end:], nil
}
