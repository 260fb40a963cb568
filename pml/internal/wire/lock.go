package wire

// Guard comes before the first Lease to a rank that may be able to map the sender's memory. The
// payload is a Region for each transport that can reach the sender's guard, which is the lock
// that makes atomic accesses atomic.
type Guard struct {
	// Slot is the receiver's place in that lock, and in those of the sender's windows.
	Slot uint32
}

// Encode returns the frame.
func (m Guard) Encode() (f Frame) {
	f.Kind = KindGuard
	f.put32(0, m.Slot)
	return f
}

// DecodeGuard reads a frame of KindGuard.
func DecodeGuard(h Header) Guard { return Guard{Slot: h.u32(0)} }

// Vacated says that the sender has left a lock in the receiver's memory, for which the receiver
// was waiting.
type Vacated struct {
	// Region holds a window's lock. The zero RegionID stands for the guard.
	Region RegionID
}

// Encode returns the frame.
func (m Vacated) Encode() (f Frame) {
	f.Kind = KindVacated
	m.Region.put(&f)
	return f
}

// DecodeVacated reads a frame of KindVacated.
func DecodeVacated(h Header) Vacated { return Vacated{Region: decodeRegionID(h)} }

// Lock asks for a place in the queue of a window's lock.
type Lock struct {
	// Region holds the lock. The sender has a lease on it.
	Region RegionID
	// Ticket names the request. The sender never uses one twice.
	Ticket    uint64
	Exclusive bool
}

// Encode returns the frame.
func (m Lock) Encode() (f Frame) {
	f.Kind = KindLock
	m.Region.put(&f)
	f.put64(16, m.Ticket)
	f.putBool(24, m.Exclusive)
	return f
}

// DecodeLock reads a frame of KindLock.
func DecodeLock(h Header) Lock {
	return Lock{Region: decodeRegionID(h), Ticket: h.u64(16), Exclusive: h.bool(24)}
}

// Locked grants a Lock.
type Locked struct {
	Region RegionID
	Ticket uint64
	// Abandoned says that the last exclusive holder went without unlocking.
	Abandoned bool
}

// Encode returns the frame.
func (m Locked) Encode() (f Frame) {
	f.Kind = KindLocked
	m.Region.put(&f)
	f.put64(16, m.Ticket)
	f.putBool(24, m.Abandoned)
	return f
}

// DecodeLocked reads a frame of KindLocked.
func DecodeLocked(h Header) Locked {
	return Locked{Region: decodeRegionID(h), Ticket: h.u64(16), Abandoned: h.bool(24)}
}

// Unlock ends a Lock, whether or not it has been granted. With ticket 0 it gives up instead what
// the sender took through a mapping.
type Unlock struct {
	Region RegionID
	Ticket uint64
	// Used is false if the sender's program gave up waiting, or declined the lock.
	Used bool
}

// Encode returns the frame.
func (m Unlock) Encode() (f Frame) {
	f.Kind = KindUnlock
	m.Region.put(&f)
	f.put64(16, m.Ticket)
	f.putBool(24, m.Used)
	return f
}

// DecodeUnlock reads a frame of KindUnlock.
func DecodeUnlock(h Header) Unlock {
	return Unlock{Region: decodeRegionID(h), Ticket: h.u64(16), Used: h.bool(24)}
}
