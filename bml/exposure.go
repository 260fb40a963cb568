package bml

// This file tells the owner what it needs in order to keep memory registered
// for many peers and many transfers.

// Rail returns the name of the path's rail. A key from one path of a rail serves
// all the others.
func (p *Path) Rail() string { return p.rail.name }

// Allocated reports whether buf lies in memory from the rail's own Alloc, which
// no other rail reaches as fast.
func (p *Path) Allocated(buf []byte) bool { return p.rail.allocated.holds(buf) }
