package collective

// Where the algorithms change over, in bytes. Every rank makes the same choice
// from arguments that must be the same on all of them.
const (
	// A vector is large from this length on, if it also gives each rank a
	// block of largeBlock. It is then cut into blocks, which takes more
	// messages and moves fewer bytes.
	largeVector = 64 << 10
	largeBlock  = 2 << 10

	// A broadcast's tree already moves each byte only once to each rank, so
	// blocks pay later: they spread the sending.
	largeBcastBlock = 32 << 10

	// Gather, Scatter and Alltoall forward blocks up to this length through
	// other ranks to save messages, on more than fewRanks ranks.
	forwardedBlock = 512
	fewRanks       = 8

	// Ranks that share cores reduce vectors up to this length at a hub.
	hubVector = 1 << 10

	// A large reduction works on at most this much of each block at a time,
	// which bounds its scratch memory.
	pieceLength = 1 << 20

	// What is copied and then combined is done in strips that stay in the
	// first-level cache.
	stripLength = 8 << 10

	// maxPosted is how many messages a rank has under way at once.
	maxPosted = 32
)

func (c *call) large(length int) bool {
	return length >= largeVector && length >= largeBlock*c.size
}

func (c *call) forwarded(block int) bool { return block <= forwardedBlock && c.size > fewRanks }

// whole rounds length down to whole elements, but not below one.
func whole(length, unit int) int { return max(length/unit, 1) * unit }
