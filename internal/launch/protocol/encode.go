// Package protocol is the conversation between the root of a job, which makes every decision,
// and the launchers, which run its ranks. The root's own launcher gets the messages as values,
// and the others get them encoded.
//
// No launcher and no root sends a message for each rank to start a job or to watch it. A message
// that goes to all launchers is encoded once.
package protocol

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// Version counts the changes that a launcher of another release would misread. [Join] is the
// first message, and keeps its number and this field in every release.
const Version = 1

// MaxMessage is the length of the longest message, before or after compression. It holds
// cards of 512 bytes for the largest job.
const MaxMessage = 512 << 20

// A Message is one of the types of this package that kinds lists.
type Message interface{ message() }

// is makes a struct a Message.
type is struct{}

func (is) message() {}

var kinds = []Message{
	Join{}, Resume{}, Summon{}, Admitted{}, Elsewhere{},
	View{}, Say{}, Final{}, Suspend{}, Finish{}, Signalled{}, Interrupt{}, Call{}, Reply{},
	Plan{}, Start{}, Fence{}, Tell{}, Admit{}, Heard{}, Kill{}, End{}, Signal{}, AskToStop{}, Question{}, Pulse{},
	PMIRelease{}, PMIBreak{}, Release{},
	Ready{}, Spawned{}, Cards{}, Saving{}, Left{}, Aborted{}, GivenUp{}, Exited{}, Drained{}, Departing{}, Answers{}, Pulsed{},
	Fed{}, UsesPMI{}, PMIBarrier{},
}

// An encoded message begins with its place in kinds. A long one is compressed, and then has this
// bit set there: the cards of a job differ in a few bytes each.
const (
	compressed   = 0x80
	compressFrom = 1024
)

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return w
}}

// Encode returns the bytes of a message.
func Encode(m Message) []byte {
	kind := byte(slices.IndexFunc(kinds, func(k Message) bool { return reflect.TypeOf(k) == reflect.TypeOf(m) }))
	plain := bytes.NewBuffer([]byte{kind})
	encoder := msgpack.NewEncoder(plain)
	encoder.SetOmitEmpty(true)
	encoder.UseCompactInts(true)
	_ = encoder.Encode(m) // every message can be encoded, and a buffer takes it
	if _, bulk := m.(Call); bulk || plain.Len() < compressFrom {
		return plain.Bytes()
	}
	packed := bytes.NewBuffer([]byte{kind | compressed})
	w, _ := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(packed)
	_, _ = w.Write(plain.Bytes()[1:])
	_ = w.Close()
	return packed.Bytes()
}

// Decode is the inverse of Encode.
func Decode(b []byte) (Message, error) {
	if len(b) == 0 || int(b[0]&^compressed) >= len(kinds) {
		return nil, errors.New("a message is of an unknown kind")
	}
	var body io.Reader = bytes.NewReader(b[1:])
	if b[0]&compressed != 0 {
		body = io.LimitReader(flate.NewReader(body), MaxMessage)
	}
	value := reflect.New(reflect.TypeOf(kinds[b[0]&^compressed]))
	if err := msgpack.NewDecoder(body).Decode(value.Interface()); err != nil {
		return nil, fmt.Errorf("a message is malformed: %w", err)
	}
	m, _ := reflect.TypeAssert[Message](value.Elem())
	return m, nil
}
