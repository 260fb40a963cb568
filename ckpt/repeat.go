package ckpt

import (
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/internal/encoding/crc"
)

// A job that crashes soon after each restart may first save what it has just restored. If
// those saves counted as new, they would push out the checkpoint before, which may be the
// last good one. So from Restore until the state has changed, each save is compared with it.
// That decides only which checkpoint goes first, when there are more than are kept.

// A restoredState is the state that came from a checkpoint, for as long as the rank is in it.
type restoredState struct {
	state   reading
	regions uint32 // the checksum of the windows' memory
	resaved bool   // it has been saved again
}

// noteRestored is called when the state is back, and before any message can change it.
func (m *Manager) noteRestored() {
	m.restored = &restoredState{state: m.variables.read(nil, false), regions: m.variables.sumRegions()}
}

func (vs *variables) sumRegions() (sum uint32) {
	for _, v := range vs.all {
		if v.Kind != kindWindow {
			continue
		}
		if w, live := v.window.Get(); live {
			regions, _ := w.P.Regions()
			for _, memory := range regions {
				sum += crc.Sum(memory)
			}
		}
	}
	return sum
}

// repeats reports whether a save whose variables have been written holds the restored state.
func (m *Manager) repeats() bool {
	was := m.restored
	if was == nil {
		return false
	}
	m.restored = nil
	// A counter has usually moved, and then the bulk need not be read.
	quick := maps.Clone(was.state)
	maps.Copy(quick, m.variables.numbers(nil))
	if !m.passesFor(quick, was) {
		return false
	}
	now := m.variables.read(nil, false)
	if !m.passesFor(now, was) || m.variables.sumRegions() != was.regions {
		return false
	}
	m.restored = &restoredState{state: now, regions: was.regions, resaved: true}
	return true
}

// passesFor reports whether a reading counts as that of the restored state.
func (m *Manager) passesFor(now reading, was *restoredState) bool {
	changed := now.changedSince(was.state)
	if was.resaved {
		return len(changed) == 0
	}
	// On its way back to its first save a program may well look at the clock. After a crash
	// that save is suspect whatever has changed, unless a round has come before it.
	return !slices.ContainsFunc(changed, func(name string) bool { return !now[name].mayBeTime() }) ||
		m.launch.restarted && m.schedule.asked <= 1
}
