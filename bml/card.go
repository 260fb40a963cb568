package bml

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	maxNodeName      = 255
	maxTransports    = 64
	maxTransportName = 32
)

// A Card says who a rank is and how to reach it. It is encoded as the msgpack
// array [rank, size, incarnation, node, {transport: [module's card, ...]}].
type Card struct {
	Rank, Size  int
	Incarnation uint32

	node    string
	modules []moduleCards
}

// moduleCards holds the card of each module of one transport.
type moduleCards struct {
	transport []byte
	cards     [][]byte
}

const cardFields = 5

// Card returns this rank's encoded card, for the owner to pass to the other ranks.
func (m *Manager) Card() []byte {
	var buf bytes.Buffer
	// Writing to a bytes.Buffer cannot fail.
	enc := msgpack.NewEncoder(&buf)
	_ = enc.EncodeArrayLen(cardFields)
	_ = enc.EncodeInt(int64(m.cfg.Rank))
	_ = enc.EncodeInt(int64(m.cfg.Size))
	_ = enc.EncodeUint(uint64(m.cfg.Incarnation))
	_ = enc.EncodeString(m.cfg.Node)
	_ = enc.EncodeMapLen(len(m.transports))
	for _, t := range m.transports {
		_ = enc.EncodeString(t.name)
		_ = enc.EncodeArrayLen(len(t.rails))
		for _, r := range t.rails {
			_ = enc.EncodeBytesLen(len(r.card))
			buf.Write(r.card)
		}
	}
	return buf.Bytes()
}

// ParseCard decodes a card, for [Manager.AddPeers]. The card refers to data, which must
// not be changed afterwards.
func ParseCard(data []byte) (Card, error) {
	r := cardReaders.Get().(*cardReader)
	defer r.release()
	r.data = data
	r.src.Reset(data)

	var c Card
	fields := r.count(r.dec.DecodeArrayLen, cardFields)
	if fields != cardFields && r.err == nil {
		r.err = errors.New("fields are missing")
	}
	c.Rank = r.count(r.dec.DecodeInt, MaxRanks-1)
	c.Size = r.count(r.dec.DecodeInt, MaxRanks)
	c.Incarnation = uint32(r.count(r.dec.DecodeInt, 1<<31-1))
	c.node = string(r.bytes(maxNodeName))
	c.modules = make([]moduleCards, r.count(r.dec.DecodeMapLen, maxTransports))
	for i := range c.modules {
		t := &c.modules[i]
		t.transport = r.bytes(maxTransportName)
		t.cards = make([][]byte, r.count(r.dec.DecodeArrayLen, btl.MaxRails))
		for j := range t.cards {
			t.cards[j] = r.bytes(btl.MaxCard)
		}
	}
	if r.err == nil && c.Rank >= c.Size {
		r.err = fmt.Errorf("there is no rank %d in a job of %d", c.Rank, c.Size)
	}
	if r.err != nil {
		return Card{}, fmt.Errorf("malformed card: %w", r.err)
	}
	return c, nil
}

// modulesOf returns the cards of the modules that the rank has opened for a transport, and
// reports whether it has tried to.
func (c *Card) modulesOf(transport string) (cards [][]byte, tried bool) {
	for _, t := range c.modules {
		if string(t.transport) == transport {
			return t.cards, true
		}
	}
	return nil, false
}

// A cardReader checks each number in a card against a limit before it is used. After
// the first error it reads only zeros.
type cardReader struct {
	data []byte
	src  bytes.Reader
	dec  *msgpack.Decoder // of src, with no buffer between
	err  error
}

// cardReaders saves making a reader for each card of a large job.
var cardReaders = sync.Pool{New: func() any {
	r := new(cardReader)
	r.dec = msgpack.NewDecoder(&r.src)
	return r
}}

func (r *cardReader) release() {
	r.data = nil
	r.err = nil
	r.src.Reset(nil)
	cardReaders.Put(r)
}

// count reads a number from 0 to limit.
func (r *cardReader) count(decode func() (int, error), limit int) int {
	if r.err != nil {
		return 0
	}
	n, err := decode()
	if err == nil && (n < 0 || n > limit) {
		err = fmt.Errorf("%d is not from 0 to %d", n, limit)
	}
	r.err = err
	if err != nil {
		return 0
	}
	return n
}

// bytes reads a string of at most limit bytes, without copying it.
func (r *cardReader) bytes(limit int) []byte {
	n := r.count(r.dec.DecodeBytesLen, limit)
	rest := r.data[len(r.data)-r.src.Len():]
	if n > len(rest) {
		r.err = errors.New("it is cut short")
		return nil
	}
	r.src.Reset(rest[n:])
	return rest[:n:n]
}
