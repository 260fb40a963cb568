package algorithm

// Where the algorithms change over, in bytes unless it says otherwise. Every rank makes the same
// choice, from arguments that must be the same on all of them.
const (
	// A vector is long from this length on, if it also gives each member a block of longBlock. It
	// is then cut into blocks, which takes more messages and moves fewer bytes.
	longVector = 64 << 10
	longBlock  = 2 << 10

	// A broadcast's tree already moves each byte only once to each rank, so
	// blocks pay later: they spread the sending.
	longBcastBlock = 32 << 10

	// Gather, Scatter and Alltoall forward blocks up to this length through
	// other ranks to save messages, on more than fewMembers ranks.
	forwardedBlock = 512
	// fewMembers can each talk to all the others at no great cost.
	fewMembers = 8
	// More than that exchange blocks directly only from this length on. Shorter ones take fewer
	// messages by halving.
	directBlock = 16 << 10

	// An allreduce on several nodes is cut into lanes from this length on.
	laneVector = 32 << 10

	// Ranks that share cores reduce vectors up to this length at a hub.
	hubVector = 1 << 10

	// Work between nodes is cut into laps, so that one crosses the network while the next is dealt
	// with on the nodes. A lap gives each message about lapBlock, but is no longer than maxLap, which
	// bounds the scratch memory.
	lapBlock = 256 << 10
	maxLap   = 2 << 20

	// window is how many peers a rank exchanges with at once.
	window = 64
)

// The same for a node that posts.
const (
	// Up to this many ranks each read the posts of all the others. More go through one of them.
	manyReaders = 16
	// Each rank reduces all the posts if they are no longer than this in all, which saves a round.
	// Where ranks share cores a round costs far more.
	allPosts, allPostsCrowded = 16 << 10, 128 << 10
	// A stream is cut into at least two posts if each then has this length, so that the copies into the
	// board and out of it overlap.
	minPost = 8 << 10
	// postLap is the stretch of a long allreduce that is finished while it is in the cache.
	postLap = 256 << 10
	// Alltoall posts blocks up to this length on any number of ranks.
	postedBlock = 4 << 10
)

func long(length, members int) bool { return length >= longVector && length >= longBlock*members }

func forwarded(block, members int) bool { return block <= forwardedBlock && members > fewMembers }
