package bml

import (
	"errors"
	"fmt"
	"syscall"
)

// A shortage is something that this rank's own process or machine can run out of.
type shortage struct {
	errno        syscall.Errno
	what, remedy string
}

var shortages = [...]shortage{
	{syscall.EMFILE, "descriptors", "raise ulimit -n"},
	{syscall.ENFILE, "descriptors", "raise ulimit -n and fs.file-max"},
	{syscall.ENOMEM, "memory", "raise ulimit -v or vm.max_map_count, or use less"},
	{syscall.ENOBUFS, "network buffers", "raise the limits in net.core and net.ipv4.neigh"},
}

func shortageIn(err error) *shortage {
	for i := range shortages {
		if errors.Is(err, shortages[i].errno) {
			return &shortages[i]
		}
	}
	return nil
}

// withRemedy says whose fault a shortage is, since it would otherwise pass for the
// peer's or the network's.
func (m *Manager) withRemedy(err error) error {
	if s := shortageIn(err); s != nil {
		return fmt.Errorf("%w (rank %d has run out of %s: %s)", err, m.cfg.Rank, s.what, s.remedy)
	}
	return err
}

// shortage returns the failure of a path that this rank could not open for want of
// something, or nil. The peer's silence then says nothing of the peer.
func (r *Route) shortage() error {
	for _, p := range r.paths {
		if p.down != nil && shortageIn(p.down) != nil {
			return fmt.Errorf("no path to rank %d can be opened: %s: %w", r.rank, p.rail.name, p.down)
		}
	}
	return nil
}
