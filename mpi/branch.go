package mpi

// Branch is a [Comm.Dup] that takes no message, and whose result is revoked whenever c is. Every rank
// of c calls it, and the n-th branches of all the ranks belong together.
//
// Each communicator has its own order of collectives. So a persistent collective that is set up on a
// branch of its own may be started before another on one rank, and after it on the next.
func (c *Comm) Branch() (*Comm, error) {
	const name = "Branch"
	if err := c.usable(name); err != nil {
		return nil, err
	}
	branch, err := c.child(name, c.group().NextOfSeries(digest([]int{branchSeries})), allRanks(c.both.Size()), c.topology)
	if err != nil {
		return nil, err
	}
	private.Follow(branch.both, c.both)
	return branch, nil
}
