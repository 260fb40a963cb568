package wire

// PlaneBits are the bits of a communicator's id that choose among its planes.
const PlaneBits = 3

// ChildID derives the nth id from another. It has the top bit, and none of PlaneBits.
func ChildID(id, n uint64) uint64 { return mix(mix(id)+n)&^PlaneBits | 1<<63 }

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
