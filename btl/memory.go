package btl

// Memory is a module's access to the memory of its peers. Its methods count as
// the module's own: they never overlap with those or with each other, and only
// Deregister may wait. The exception is Free. Free works while any call but Alloc,
// Free and Close is under way.
type Memory interface {
	// Register lends buf, which is not empty, to the job until Deregister,
	// and returns the key with which a peer reaches it. Memory that the module
	// cannot serve is refused, by Register or by Get, with ScopeOperation.
	Register(buf []byte, access Access) (Key, error)
	// Deregister takes a region back. The caller has made sure that no living
	// peer is still using it, unless Info.Revocable lets it leave a Get under
	// way. A Get or a Put that starts after Deregister fails.
	Deregister(Key)

	// Get starts copying len(buf) bytes, from offset in a peer's region, into
	// buf. Unless Get or Put returns an error, buf is lent until Sink.Done(token).
	// A stale key, the wrong access or a range outside the region is an error
	// of ScopeOperation, from Get, Put or Done, and harms no memory. With Info.Revocable,
	// a long Get may learn that its key is stale only after it has written to buf. The module
	// queues a Get or a Put that it cannot start at once.
	Get(rank int, buf []byte, key Key, offset int64, token Token) error
	// Put is like Get, but copies buf into the region. When Done reports
	// that a Put has succeeded, the bytes are in the peer's memory. When it reports
	// an error, some may have moved. Unless Info.SharesMemory, bytes of a failed
	// Put may land until the peer's Deregister returns, and none afterwards.
	Put(rank int, buf []byte, key Key, offset int64, token Token) error

	// Alloc returns size zeroed bytes, aligned to 64, that peers can reach
	// faster than other memory, or errors.ErrUnsupported if the module has none
	// such. Memory from Alloc stays mapped after Free and Close.
	Alloc(size int) ([]byte, error)
	// Free gives back exactly what one call to Alloc returned.
	Free(buf []byte) error
}

// A Mapping is a peer's region that [Module.Map] has brought into this process. The stack
// calls its methods as it does the module's own, but also after Close, and has one access
// under way at a time.
type Mapping interface {
	// Bytes returns the very memory that the peer registered, so that loads, stores and
	// atomic instructions act on that. Until Unmap, a region keeps its contents although
	// its owner closes or dies without deregistering it. Touching the bytes never faults,
	// even after Unmap and Close.
	Bytes() []byte
	// Read fills buf from offset in the region, where the stack has made sure that it fits.
	// Read reports false if the region was deregistered, or its owner had closed, before
	// the bytes were read.
	Read(buf []byte, offset int) bool
	// Begin starts an access through Bytes, and if it reports true, End follows. Begin
	// reports false once the region is deregistered or its owner has closed. Deregister
	// and Close wait for an access that has begun, until it ends or its process does.
	Begin() bool
	End()
	// Unmap is the last call, and may come from inside a call to the sink.
	Unmap()
}

// A Key names a registered region. Its form is the transport's own. A key travels
// between ranks, so a module checks it before it trusts it. After a failover a key
// may be given to another module of the transport, which must not take it for one
// of its own. The stack also does that to learn which rails are paired.
type Key [32]byte

// Access says what peers may do with a region.
type Access uint8

// The kinds of access, which may be combined.
const (
	Readable Access = 1 << iota // by Get
	Writable                    // by Put
)
