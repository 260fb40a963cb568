// Package rule names the sentences of package btl's documentation that bind a
// transport. A case cites the one that it checks, and a failure the one that was
// broken. A test holds each to its source, word for word.
package rule

// Opening, and the fields of Config.
const (
	Declaration = "A transport's name and settings pass [Validate]."
	Open        = "Open returns one module for each rail, at most MaxRails."
	OpenFails   = "An Open that runs out of something returns an error, and leaves nothing open."
	OpenContext = "The context bounds only the call of Open, and not the modules."
	OpenConfig  = "Open may keep its Config, and must not change it."
	OpenMany    = "Open may be called for many ranks, of one job or of several, at once."
	Info        = "A module's Info never changes, and passes [Info.Validate]."
	RailName    = `Rail is a name, such as "eth0", that no other module of the transport has.`
	NoFrames    = "MaxPayload is 0 only for a module that offers Memory."
	Card        = "Card returns what a peer needs to reach this module, in at most MaxCard bytes."
	BeforeStart = "Info, Card and Memory work at any time before Close, even before Start."
	Dump        = "Dump works in every state of the paths, and changes nothing."

	Rank        = "Config.Rank is this rank's number, from 0 to Size-1, and its peers may have any of the others."
	Size        = "Config.Size counts the ranks of the job, which may be one or very many, and a module that opens works at that size."
	Incarnation = "Config.Incarnation counts the times that this rank has been replaced, and may have any value."
	Node        = "Ranks whose Config.Node differs in any way must not share memory, even if they are on one machine."
	Key         = "Every rank of the job has the same Config.Key, and one that differs in any bit is a stranger's."
	Interfaces  = "A module listens on the network only at the addresses in Config.Interfaces, which may be none."
	Listener    = "The module that accepts on Config.Listener closes it, and any other leaves it alone."
	TLS         = "A module that is Confidential under Config.TLS carries frames as it does without, and hides them."
	Excluded    = "A module that opens although Config.Excluded names other devices works as it does without."
	AutoTLS     = "A module carries frames under Config.AutoTLS as it does without."
	Named       = "Without Config.Named, Open may decline, but a module that it returns works."
	Logger      = "Config.Logger is never nil, and the key is never written to it."
	Settings    = "For any Config.Settings that the declaration allows, Open returns modules or an error."
)

// Calls.
const (
	AnyGoroutine = "A module must work when its calls come from any goroutine, and while other modules are called."
	NoBlocking   = "No method but Close and Deregister may block, whatever a peer or the sink is doing."
	EventDriven  = "A module without Polled is event-driven, and works although Poll and Arm are never called."
	PolledCalls  = "A polled module calls Frame, Place, Placing and Placed only from inside Poll, and Done, Room and Fail only from inside its methods."
	NoPlacing    = "An event-driven module may call from any goroutine, but never calls Place or Placed."
	SlowSink     = "Sink.Frame blocks an event-driven module while the stack is far behind, so such a module never calls it from inside its methods, or while holding what they wait for."
	SteadyFrame  = "The header and the payload stay as they are until Sink.Frame returns, and then are the module's again."
)

// Peers and strangers.
const (
	Reach     = "AddPeers says which of the peers the module can reach, and remembers those."
	Bits      = "Reach.Bits has bit i set if the module reaches peers[i], whatever its rank."
	Reasons   = "Reach.Reasons holds, under i, why the module does not reach peers[i]."
	Pairs     = "A path joins one module at each end, and both ends must choose the same pairs."
	Lazy      = "AddPeers opens no connection."
	ManyPeers = "AddPeers may be called many times, with any number of peers, and leaves the earlier ones as they were."
	Self      = "If AddPeers says that the module reaches its own rank, that path works too."
	Cards     = "The module may keep the cards, and must not change or trust them."
	Remove    = "RemovePeer resets the path, forgets the peer, and refuses it from then on."
	Removed   = "After RemovePeer nothing from the peer is handed up, not even what had already arrived."
	Replace   = "A removed rank may be added again with a later incarnation, whose path starts afresh."

	NotAdded       = "A frame from a rank or an incarnation that has not been added is not handed up."
	WrongRank      = "A frame that was meant for another rank is not handed up."
	Stranger       = "A frame whose sender lacks Config.Key is not handed up."
	Refused        = "The module calls Refused, with the reason, for each stranger that it turns away itself."
	SilentStranger = "A stranger holds up no peer, even if it connects and then says nothing."
	SlowPeer       = "A peer that is silent, slow or busy holds up no other peer's frames."
)

// Sending and placing.
const (
	Send           = "Send offers a frame for a peer that the module reaches, and never blocks."
	Opens          = "The first Send on a path, or the first after it failed, opens it, also if both ends send at once."
	Lengths        = "The peer's sink gets the header and the payload with the lengths that they were sent with, and the sender's rank."
	LongestHeader  = "A module carries headers of up to MaxHeader - HeaderBytes bytes, and is given none longer."
	LongestPayload = "MaxPayload is the longest payload of a frame, which may have the longest header besides."
	AnyBytes       = "A header and a payload may hold any bytes."
	OwnHeader      = "The Frame and its Header are the caller's again when Send returns."
	ReadOnly       = "The module only reads a payload."
	SendError      = "When Send returns an error nothing is accepted or lent, and the error is treated as one given to Sink.Fail for this path."
	Copied         = "Copied means that the frame was accepted, and the payload is the caller's again."
	Borrowed       = "Borrowed means that the frame was accepted, and the payload is lent to the module until it calls Sink.Done with the frame's token."
	Full           = "Full means that the frame was not accepted, because the path has no room or is still opening."
	Room           = "After Full the module calls Sink.Room or Sink.Fail for that path, unless the path is reset first."
	Flush          = "Flush sends on their way the frames that were held back for Frame.More, on every path."
	More           = "A frame with More may be held back until Flush, or until a frame without More on its path, and no longer."
	Quiesce        = "Frames keep moving between Quiesce and Resume, and afterwards."

	Bulk       = "Only the payload of a frame with Bulk may be handed up with Sink.Place instead of Sink.Frame."
	Discard    = "The answer of Place is either size bytes long, or nil, which means discard."
	PlaceAgain = "An answer of Place is good for one read that does not block: the module asks again before the next, and may get nil where it had got a buffer before."
	Placing    = "Placing says that the first stored bytes of a payload are in place, and will not be written again."
	Placed     = "Placed is called once, when the last byte of a payload has been read, and for a discarded payload too."
)

// Polling and sleeping.
const (
	Bounded    = "Poll does a bounded amount of waiting work, and returns even while more keeps coming."
	Worked     = "Poll returns true if it found work, and false once the module is idle."
	NoWaiting  = "Poll is called in a tight loop, so it never waits for work."
	Busy       = "If work is waiting, or arrives during the call, Arm returns true, and the stack polls instead."
	Wake       = "After Arm has returned false, the module calls Sink.Wake once Poll has any work: a frame, a new connection, room, a buffer to hand back or a failure."
	StaysArmed = "Only Poll disarms a module, so a Wake is still due after any other call, also for a frame that Send has accepted meanwhile."
)

// Promises.
const (
	BestEffort   = "BestEffort frames may be lost, repeated and reordered, but one that is sent again and again arrives in the end."
	Sound        = "Sound frames arrive, once, unless the module at one end or the other reports that the path failed, or the path stays silent for good."
	Durable      = "Durable frames arrive, once, even after the path has failed or been reset, unless a process dies or closes the module."
	Intact       = "Intact promises that what arrives is exactly what was sent, so that no checksum is needed."
	AgreesIntact = "The two ends of a path agree on whether it is intact."
	Unchanged    = "Without Intact the link may change a frame, but the module never does."
	Garbled      = "Whatever bytes a link delivers, the module does not panic, and works again after Reset."
	Confidential = "Confidential promises that nobody outside the job can read a frame."
	Death        = "A module with SharesMemory reports a peer's death with ScopePeer, because such a peer is never given up for silence."
	Revocable    = "Revocable promises that a region may be deregistered while a peer is in the middle of a Get: that then fails, or has only bytes from before."
)

// Failures.
const (
	Unharmed       = "A path that nothing has harmed does not fail, however long it is idle and whatever happens to other paths."
	Fail           = "Fail reports a failure of the path to rank, or of a wider scope if err is an *Error that says so."
	FailedDial     = "A sound module whose connection is refused calls Fail, at once or after some more tries."
	FailResets     = "When it calls Fail, the module has already done what Reset does, and it does not go on reporting the same failure."
	ScopePath      = "ScopePath is the scope of a plain error, and means that the path to one peer has failed, and no other."
	ScopeOperation = "ScopeOperation means that one Send, Get or Put has failed, and that the path is as good as before."
	ScopeModule    = "ScopeModule means that the module has failed for every peer, for good."
	ScopePeer      = "ScopePeer needs proof that the peer's process has gone, which a timeout, a reset or a refused connection is not."
	ResetSilent    = "Reset abandons the path to a peer, as if it had failed, but without a call to Sink.Fail."
	ResetLoans     = "After Reset every buffer lent on the path is handed back without waiting for the peer, unless the peer is at that moment writing into it."
	Reopens        = "After Reset the next Send opens the path anew."
	ResetReleases  = "A path that has failed or been reset leaves no goroutine or descriptor behind."
)

// The fence, and closing.
const (
	Loans     = "Every lent buffer is handed back with [Sink.Done], exactly once, also when its path fails or the module closes."
	Untouched = "A buffer that has been handed back is never touched again."
	Tokens    = "A token may have any value, and several loans may have the same one."
	Unstarted = "Close works without Start, which comes before any other call."
	Close     = "Close hands back every lent buffer, and releases every goroutine and descriptor, before it returns."
	CloseEnds = "Close returns although a peer is not reading, or a stranger is silent."
	Closed    = "No call to the sink is made or under way once Close has returned."
)

// Remote memory.
const (
	Register     = "Register lends buf, which is not empty, to the job until Deregister, and returns the key with which a peer reaches it."
	Unservable   = "Memory that the module cannot serve is refused, by Register or by Get, with ScopeOperation."
	Deregister   = "A Get or a Put that starts after Deregister fails."
	Get          = "Get starts copying len(buf) bytes, from offset in a peer's region, into buf."
	Put          = "When Done reports that a Put has succeeded, the bytes are in the peer's memory."
	FailedPut    = "Unless Info.SharesMemory, bytes of a failed Put may land until the peer's Deregister returns, and none afterwards."
	Transferred  = "For a Get or a Put, Done with a nil error means that all its bytes have moved."
	Lent         = "Unless Get or Put returns an error, buf is lent until Sink.Done(token)."
	BadAccess    = "A stale key, the wrong access or a range outside the region is an error of ScopeOperation, from Get, Put or Done, and harms no memory."
	Queue        = "The module queues a Get or a Put that it cannot start at once."
	BadKey       = "A key travels between ranks, so a module checks it before it trusts it."
	OthersKey    = "After a failover a key may be given to another module of the transport, which must not take it for one of its own."
	Alloc        = "Alloc returns size zeroed bytes, aligned to 64, that peers can reach faster than other memory, or errors.ErrUnsupported if the module has none such."
	Mapped       = "Memory from Alloc stays mapped after Free and Close."
	FreeOverlaps = "Free works while any call but Alloc, Free and Close is under way."
	Free         = "Free gives back exactly what one call to Alloc returned."
)

// Mappings.
const (
	Map            = "Map returns the whole of a peer's region as memory of this process, or an error if the module cannot address it."
	MapStale       = "Map refuses a key that is stale or was never issued."
	MapBytes       = "Bytes returns the very memory that the peer registered, so that loads, stores and atomic instructions act on that."
	MapKeeps       = "Until Unmap, a region keeps its contents although its owner closes or dies without deregistering it."
	MapNeverFaults = "Touching the bytes never faults, even after Unmap and Close."
	MapRead        = "Read fills buf from offset in the region, where the stack has made sure that it fits."
	MapReadStale   = "Read reports false if the region was deregistered, or its owner had closed, before the bytes were read."
	MapBeginStale  = "Begin reports false once the region is deregistered or its owner has closed."
	MapWaits       = "Deregister and Close wait for an access that has begun, until it ends or its process does."
)
