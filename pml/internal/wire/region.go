package wire

import "github.com/railyard-mpi/railyard/btl"

// MaxTransportName is the length of the longest name of a transport whose memory can be offered.
const MaxTransportName = 32

// RegionSize is the length of a Region.
const RegionSize = len(btl.Key{}) + MaxTransportName

// A Region offers remote memory. It is a key, and then the name of the transport that
// made it, padded with zeros.
type Region [RegionSize]byte

// NewRegion returns the offer of a key.
func NewRegion(key btl.Key, transport string) (r Region) {
	copy(r[:], key[:])
	copy(r[len(key):], transport)
	return r
}

// Key returns the key.
func (r *Region) Key() btl.Key { return btl.Key(r[:]) }

// IsOf reports whether the named transport made the key.
func (r *Region) IsOf(transport string) bool {
	name, n := r[len(btl.Key{}):], len(transport)
	return n <= len(name) && string(name[:n]) == transport && (n == len(name) || name[n] == 0)
}
