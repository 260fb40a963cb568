package replay

// This file decides what the program sees when it looks without waiting, or waits for one of
// several things. The engine does any waiting that the answer calls for.

// look returns the key of what the program is about to learn of a named operation.
func (n *Note) look() key {
	n.looks++
	return n.name.child(keyFirstLook + n.looks)
}

// Test says whether a test is to find a Named operation done. If it says to wait, the
// operation is found done, but may not be so yet.
func (r *Replayer) Test(n *Note) (found, wait bool) {
	done := n.op.Facts().Stage == Done
	if n.seenDone {
		return done, false
	}
	k := n.look()
	if _, ok := r.recall(k); ok {
		n.seenDone = true
		r.review()
		return true, true
	}
	if r.rejoin.catchingUp || !done {
		return false, false
	}
	n.seenDone = true
	r.record(k, 0)
	return true, false
}

// A Probe is one call of Iprobe.
type Probe struct {
	// Source is the member to probe for.
	Source int
	// Wait says that an earlier incarnation found a message, so this one must wait for it.
	Wait bool
	key  key
}

// BeginProbe reports whether an Iprobe is to look at all. If so, and it finds a message, Found follows.
func (r *Replayer) BeginProbe(c Comm, source, tag int) (Probe, bool) {
	p := Probe{Source: source, key: r.name(streamIprobe, c, source, tag)}
	if met, known := r.recall(p.key); known {
		p.Source, p.Wait = int(int32(met)), true
		r.review()
	}
	return p, p.Wait || !r.rejoin.catchingUp
}

// Found hears that an Iprobe's operation is done. The operation gets a name here, because if it
// has claimed a message it goes on to be the receive, whose tests are recorded.
func (r *Replayer) Found(p Probe, n *Note) {
	n.name = p.key
	if !p.Wait {
		r.record(p.key, uint64(uint32(n.op.Facts().Matched)))
	}
	r.outcomes.answers++
}

// chosenBase is added to the index that a wait for several returns, to tell it from the end of
// its context.
const chosenBase = uint64(len(withdrawals))

// A Choice is one wait for one of several operations.
type Choice struct {
	// Known says that an earlier incarnation's wait ended with Err, or if that is nil, chose Index.
	Known bool
	Index int
	Err   error
	// Hold says that the wait must not end with its context until this rank has caught up.
	Hold bool

	key key // 0 if nothing about it is recorded
}

// BeginChoice starts a wait among count operations. first is the first of them that is Named, or nil.
func (r *Replayer) BeginChoice(first *Note, count int) (c Choice) {
	if first != nil {
		c.key = first.look()
	}
	value, known := r.recall(c.key)
	r.review()
	switch {
	case !known:
	case value >= chosenBase+uint64(count):
		r.diverge("it waits for other requests than its first incarnation did")
	case value < chosenBase:
		c.Known, c.Err = true, withdrawals[value]
	default:
		c.Known, c.Index = true, int(value-chosenBase)
	}
	c.Hold = r.rejoin.catchingUp && first != nil
	return c
}

// CaughtUp reports whether this rank has repeated all that any other knows of its earlier incarnations.
func (r *Replayer) CaughtUp() bool { return !r.rejoin.catchingUp }

// Chose hears that a wait has ended with the operation of an index, whose note may be nil.
// contested says that more than one was active.
func (r *Replayer) Chose(c Choice, index int, n *Note, contested bool) {
	if n.Named() {
		n.seenDone = true
	}
	if !c.Known && contested && c.key != 0 {
		r.record(c.key, chosenBase+uint64(index))
	}
}

// WaitFailed hears that a wait has ended with an error.
func (r *Replayer) WaitFailed(c Choice, err error) {
	how, ended := withdrawalOf(err)
	if !ended || c.key == 0 {
		return
	}
	r.outcomes.answers++
	if !c.Known {
		r.record(c.key, how)
	}
}
