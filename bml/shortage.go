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

// shortageIn returns the shortage that caused err, or nil.
func shortageIn(err error) *shortage {
	for i := range shortages {
		if errors.Is(err, shortages[i].errno) {
			return &shortages[i]
		}
	}
	return nil
}

// withRemedy adds to an error that comes of a shortage which rank has run out, and what to
// try. The user would otherwise suspect the peer or the network.
func (m *Manager) withRemedy(err error) error {
	if s := shortageIn(err); s != nil {
		return fmt.Errorf("%w (rank %d has run out of %s: %s)", err, m.cfg.Rank, s.what, s.remedy)
	}
	return err
}

// shortage returns the failure of a path that is down because of a shortage, or nil.
// While there is one, the peer's silence is not held against it.
func (r *Route) shortage() error {
	for _, p := range r.paths {
		if p.down != nil && shortageIn(p.down) != nil {
			return fmt.Errorf("no path to rank %d can be opened: %s: %w", r.rank, p.rail.name, p.down)
		}
	}
	return nil
}
