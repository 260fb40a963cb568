package mpi

import "github.com/railyard-mpi/railyard/internal/collective"

// SetShape overrides the choice that the ranks would make from the number of
// cores, so that any machine tests both shapes.
func (c *Comm) SetShape(shape collective.Shape) {
	state := c.group().State()
	state.Shape = shape
	c.group().Restore(state)
}

// OpenCollective names a collective that has started on c and not finished.
func (c *Comm) OpenCollective() string { return c.group().Open() }
