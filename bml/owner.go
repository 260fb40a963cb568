package bml

import "github.com/railyard-mpi/railyard/btl"

// An Owner is the layer above a [Manager]. Except for Wake, its methods are called only from
// inside calls to the manager, its routes and its paths. They must not send, poll, or add or
// remove a peer. They note what is to be done, and the owner does it once that call has returned.
type Owner interface {
	// Frame hands up a frame that has arrived on p. The slices are valid only during the
	// call. The owner passes the frame's stamp to [Path.Received].
	Frame(p *Path, header, payload []byte)
	// Place, Placing and Placed let a module read the payload of a frame that was sent with
	// Frame.Bulk straight into its final place. They are as in [btl.Sink].
	Place(p *Path, header []byte, size int) []byte
	Placing(p *Path, header []byte, size, stored int)
	Placed(p *Path, header []byte, size int)
	// Done hands back a buffer that was lent with a frame, a Get or a Put.
	Done(token btl.Token, err error)

	// Ready says that a route may take frames again, or that one of its paths has a probe due.
	Ready(r *Route)
	// FramesLost says that frames which p accepted may not have arrived. The owner
	// retransmits those that are unacknowledged, on whichever path is then the best.
	FramesLost(p *Path)
	// SendFailed says that p has refused one frame with an error, and is as good as
	// before. Ready follows when the frame may be offered again.
	SendFailed(p *Path)

	// Interest asks how much depends on hearing from a peer. Every Tick asks it of every route.
	Interest(r *Route) Interest
	// PeerExited gives proof that a peer's process has gone. It may come more than once.
	PeerExited(r *Route, cause error)
	// PeerTimedOut says that a peer has not answered for the peer timeout. It may be alive.
	PeerTimedOut(r *Route, cause error)
	// OutOfResources says that a peer has not answered for the peer timeout, but that this
	// rank is to blame: it lacks the descriptors or the memory to open a path. It is
	// repeated after each further timeout.
	OutOfResources(r *Route, cause error)
	// Event tells of a change in health, for the owner to pass on to the program.
	Event(Event)

	// Wake ends a sleep that began with [Manager.Arm]. It is called from any goroutine,
	// and must neither block nor take the owner's lock.
	Wake()

	// WrapSink is called by [Open] for each polled module, and returns the sink to give it.
	// Most owners return sink. One that counts instructions returns a wrapper whose Frame
	// takes the frame itself if paths[from] is not nil, and otherwise calls sink. paths has
	// an entry for each rank, which the manager keeps up to date.
	WrapSink(sink btl.Sink, paths []*Path) btl.Sink
}

// BaseOwner is an [Owner] that ignores everything. Embed it, and write only the methods that
// you need. An owner that is to survive failures needs at least Frame, FramesLost, Interest,
// PeerExited and PeerTimedOut.
type BaseOwner struct{}

// Frame drops the frame.
func (BaseOwner) Frame(*Path, []byte, []byte) {}

// Place returns nil, which suits an owner that never sets Frame.Bulk.
func (BaseOwner) Place(*Path, []byte, int) []byte { return nil }

// Placing does nothing.
func (BaseOwner) Placing(*Path, []byte, int, int) {}

// Placed does nothing.
func (BaseOwner) Placed(*Path, []byte, int) {}

// Done does nothing, which suits an owner that never changes a payload once it has sent it.
func (BaseOwner) Done(btl.Token, error) {}

// Ready does nothing, which suits an owner that looks at every route after every Poll and Tick.
func (BaseOwner) Ready(*Route) {}

// FramesLost does nothing.
func (BaseOwner) FramesLost(*Path) {}

// SendFailed does nothing.
func (BaseOwner) SendFailed(*Path) {}

// Interest returns Idle, so that no peer is probed or timed out.
func (BaseOwner) Interest(*Route) Interest { return Idle }

// PeerExited does nothing.
func (BaseOwner) PeerExited(*Route, error) {}

// PeerTimedOut does nothing.
func (BaseOwner) PeerTimedOut(*Route, error) {}

// OutOfResources does nothing.
func (BaseOwner) OutOfResources(*Route, error) {}

// Event does nothing.
func (BaseOwner) Event(Event) {}

// Wake does nothing, which suits an owner that never sleeps.
func (BaseOwner) Wake() {}

// WrapSink returns sink.
func (BaseOwner) WrapSink(sink btl.Sink, _ []*Path) btl.Sink { return sink }
