// Package wire is the form of the ofi transport's messages. It is little-endian,
// and does no I/O.
//
// A message is a [Prefix] and a body. The body of a Data message is records, and
// that of a Hello or a Welcome is a [Greeting]. The others have none.
package wire

import (
	"encoding/binary"
	"errors"
)

var le = binary.LittleEndian

// A Kind is what a message is for.
type Kind uint8

// The kinds of message.
const (
	Hello   Kind = iota + 1 // asks for a session
	Welcome                 // offers one
	Data                    // carries records, and is counted
	Ack                     // carries only its prefix
	Ping                    // asks for an Ack
	Bye                     // ends the session
)

// PrefixSize is the length of a Prefix.
const PrefixSize = 13

// A Prefix begins every message.
type Prefix struct {
	// Ticket names the session and its direction. A greeting has none.
	Ticket uint64
	// Sent counts the session's Data messages in this direction, this one
	// included, and Received those in the other. Both wrap.
	Sent, Received uint16
	Kind           Kind
}

// Put writes the prefix at the start of b.
func (p Prefix) Put(b []byte) {
	le.PutUint64(b, p.Ticket)
	le.PutUint16(b[8:], p.Sent)
	le.PutUint16(b[10:], p.Received)
	b[12] = byte(p.Kind)
}

var (
	errMessage = errors.New("it sent something that is not a message of this transport")
	errRecord  = errors.New("it sent a damaged record")
)

// Split takes a message apart.
func Split(message []byte) (p Prefix, body []byte, err error) {
	if len(message) < PrefixSize || Kind(message[12]) < Hello || Kind(message[12]) > Bye {
		return Prefix{}, nil, errMessage
	}
	return Prefix{le.Uint64(message), le.Uint16(message[8:]), le.Uint16(message[10:]), Kind(message[12])}, message[PrefixSize:], nil
}

// A Type is what a record holds.
type Type uint8

// The types of record.
const (
	Frame    Type = iota // a frame of the stack's
	Question             // a Request, and the bytes of a Store
	Reply                // an Answer, and the bytes of a Load or a Grant
	typeCount
)

// RecordOverhead is the length of a record apart from its two parts. It holds 2
// bits of type, 7 of the header's length and 23 of the payload's.
const RecordOverhead = 4

// AppendRecord appends a record to a message.
func AppendRecord(b []byte, t Type, header, payload []byte) []byte {
	b = le.AppendUint32(b, uint32(t)|uint32(len(header))<<2|uint32(len(payload))<<9)
	return append(append(b, header...), payload...)
}

// NextRecord takes the first record off a body.
func NextRecord(body []byte) (t Type, header, payload, rest []byte, err error) {
	if len(body) < RecordOverhead {
		return 0, nil, nil, nil, errRecord
	}
	word, body := le.Uint32(body), body[RecordOverhead:]
	t, headerEnd := Type(word&3), int(word>>2&127)
	end := headerEnd + int(word>>9)
	if t >= typeCount || headerEnd == 0 || end > len(body) {
		return 0, nil, nil, nil, errRecord
	}
	return t, body[:headerEnd:headerEnd], body[headerEnd:end:end], body[end:], nil
}
