package wire

import (
	"github.com/zeebo/xxh3"

	"github.com/railyard-mpi/railyard/btl"
)

// A Remote is registered memory, as a peer's provider is told of it.
type Remote struct{ Address, Key uint64 }

// A Handle is all that a peer needs to read a region without asking its owner.
type Handle struct {
	Remote
	Size uint64 // less than MaxHandleSize
	// Seal is the region's place in its owner's table of seals.
	Seal uint16
	// Serial tells apart the regions that have had that place.
	Serial uint32
}

// MaxHandleSize bounds the size of a region that has a handle.
const MaxHandleSize = 1 << 48

// ID returns the part of a key that names its region.
func ID(key btl.Key) RegionID { return RegionID(key[16:]) }

// Seal returns what a region's place in the table of seals holds for as long as the region lasts.
func (id RegionID) Seal() uint64 { return le.Uint64(id[8:]) }

// Key returns the key that holds a handle. salt is the owner's, from its card.
func (h Handle) Key(salt uint64) (key btl.Key) {
	le.PutUint64(key[0:], h.Address)
	le.PutUint64(key[8:], h.Remote.Key)
	le.PutUint64(key[16:], h.Size|uint64(h.Seal)<<48)
	le.PutUint32(key[24:], h.Serial)
	le.PutUint32(key[28:], uint32(xxh3.HashSeed(key[:28], salt))|1) // so no seal is 0
	return key
}

// HandleOf returns the handle in a key. It reports false if the key holds none, is damaged, or
// is of another rail, so that no such key reaches a provider.
func HandleOf(key btl.Key, salt uint64) (Handle, bool) {
	word := le.Uint64(key[16:])
	h := Handle{Remote{le.Uint64(key[0:]), le.Uint64(key[8:])}, word % MaxHandleSize, uint16(word >> 48), le.Uint32(key[24:])}
	return h, h.Key(salt) == key
}

// A Grant lets a peer write a region by RMA.
type Grant struct {
	Remote
	Size uint64
}

// GrantSize is the length of an encoded Grant.
const GrantSize = 24

// Encode returns the payload of the answer to an AskGrant.
func (g Grant) Encode() []byte {
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(make([]byte, 0, GrantSize), g.Address), g.Key), g.Size)
}

// DecodeGrant decodes what Encode returned.
func DecodeGrant(b []byte) (Grant, error) {
	if len(b) != GrantSize {
		return Grant{}, errRecord
	}
	return Grant{Remote{le.Uint64(b), le.Uint64(b[8:])}, le.Uint64(b[16:])}, nil
}
