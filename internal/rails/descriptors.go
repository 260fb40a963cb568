package rails

import (
	"errors"
	"fmt"
	"syscall"
)

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// withRemedy says whose fault a lack of descriptors is, since it would otherwise
// pass for the peer's or the network's.
func (m *Manager) withRemedy(err error) error {
	if !outOfDescriptors(err) {
		return err
	}
	return fmt.Errorf("%w (rank %d has run out of descriptors: raise ulimit -n)", err, m.cfg.Rank)
}
