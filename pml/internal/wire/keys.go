package wire

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	// MaxTransportName is the length of the longest name of a transport whose memory can be offered.
	MaxTransportName = 32
	// keysHead is the length of Keys apart from the keys themselves.
	keysHead = MaxTransportName + 2
	keySize  = len(btl.Key{})
)

// Rails is a set of one transport's rails, by their places in what its Open returned.
type Rails uint16

// Every rail has a bit.
const _ Rails = 1 << (btl.MaxRails - 1)

// Has reports whether a rail is in the set.
func (r Rails) Has(rail int) bool { return r>>rail&1 != 0 }

// Len returns how many rails are in the set.
func (r Rails) Len() int { return bits.OnesCount16(uint16(r)) }

// First returns the lowest rail of a set that is not empty.
func (r Rails) First() int { return bits.TrailingZeros16(uint16(r)) }

// Keys is the offer of one transport's keys to a buffer: the transport's name, padded with zeros, a set
// of the owner's rails, and a key for each of those. Empty Keys offer nothing.
type Keys []byte

// KeysSize returns the length of an offer of so many keys.
func KeysSize(keys int) int { return keysHead + keys*keySize }

// MostKeys returns the most keys that the announcement of a message may offer. Each costs its
// sender a registration, so a message is offered on no more rails than it can keep busy.
func MostKeys(size uint64) int { return int(min(max(size/(256<<10), 2), btl.MaxRails)) }

// NewKeys returns an offer that has no keys yet, in the memory of an old one, which may be nil.
func NewKeys(old Keys, transport string) Keys {
	var head [keysHead]byte
	copy(head[:MaxTransportName], transport)
	return append(old[:0], head[:]...)
}

// NextKeys takes an offer off the start of b. It reports false if no whole one is there.
func NextKeys(b []byte) (k Keys, rest []byte, ok bool) {
	if len(b) < keysHead {
		return nil, nil, false
	}
	size := Keys(b).Size()
	if size == keysHead || size > len(b) {
		return nil, nil, false
	}
	return Keys(b[:size:size]), b[size:], true
}

// Size returns the length that an offer has, by its head.
func (k Keys) Size() int { return KeysSize(k.Rails().Len()) }

// Rails returns the rails that have a key.
func (k Keys) Rails() Rails { return Rails(binary.LittleEndian.Uint16(k[MaxTransportName:])) }

func (k Keys) place(rail int) int { return KeysSize((k.Rails() & (1<<rail - 1)).Len()) }

// With returns the offer with the key of one more rail.
func (k Keys) With(rail int, key btl.Key) Keys {
	binary.LittleEndian.PutUint16(k[MaxTransportName:], uint16(k.Rails()|1<<rail))
	return slices.Insert(k, k.place(rail), key[:]...)
}

// Key returns the key of a rail that has one.
func (k Keys) Key(rail int) btl.Key { return btl.Key(k[k.place(rail):]) }

// IsOf reports whether the named transport made the keys.
func (k Keys) IsOf(transport string) bool {
	n := len(transport)
	return len(k) > 0 && n <= MaxTransportName && string(k[:n]) == transport && (n == MaxTransportName || k[n] == 0)
}
