package pml

// Stats holds a rank's counters. Later releases may add more.
type Stats struct {
	// MessagesSent and MessagesReceived count messages as they are numbered
	// and as they arrive, the library's own among them.
	MessagesSent, MessagesReceived uint64
	// RemoteReads counts the messages that remote memory has moved here.
	RemoteReads uint64
	// AccessesDirect and AccessesFramed count this rank's one-sided accesses that
	// remote memory has carried out, and that frames have. PutsFenced counts the
	// puts that remote memory failed, and that waited for their key to be void.
	AccessesDirect, AccessesFramed, PutsFenced uint64
	// FramesResent and ChunksResent count what was sent again.
	FramesResent, ChunksResent uint64
	// FramesDuplicate and FramesCorrupt count what was dropped on arrival.
	FramesDuplicate, FramesCorrupt uint64

	// The rest tell how things stand now.
	PendingOperations, UnexpectedMessages int
	// UnexpectedBytes is the memory of unexpected messages, with bookkeeping.
	UnexpectedBytes int
	// KeptBytes is the payload of frames kept for resending, and EarlyBytes
	// the size of those that arrived ahead of their turn.
	KeptBytes, EarlyBytes int
	// LogBytes is the heap that the log for replay takes, and SpilledBytes its files.
	LogBytes, SpilledBytes int
}

// Stats returns the engine's counters.
func (e *Engine) Stats() Stats {
	e.lock()
	defer e.unlock()
	return e.currentStats()
}

func (e *Engine) currentStats() Stats {
	s := e.stats
	s.UnexpectedBytes, s.KeptBytes = e.credit.held, e.sent.keptBytes
	for _, p := range e.peers.used {
		s.EarlyBytes += p.in.bytes
	}
	for _, o := range e.ops.all {
		if o.underWay() {
			s.PendingOperations++
		}
	}
	for _, g := range e.comms.groups {
		for i := range g.planes {
			s.UnexpectedMessages += g.planes[i].unexpected.Len()
		}
	}
	if e.replay != nil {
		s.LogBytes, s.SpilledBytes = e.replay.pool.Heap(), e.replay.pool.Spilled()
	}
	return s
}

// underWay reports whether the op is one that somebody may be waiting for.
func (o *op) underWay() bool {
	return o.state != stateFree && o.state != stateDone && (o.kind != opTask || !o.detached) && !o.isCarrier()
}
