package ckpt

import (
	"hash/crc32"

	"github.com/railyard-mpi/railyard/internal/value"
)

// A loop that saves at its top comes back to the same Due and Save after Restore. When
// all ranks restart, that is one more collective for all. For a replacement it is one
// that the others have done, so it must be passed over. A loop that saves at its
// bottom does not come back, and its next call is a real one.
//
// The two are told apart by whether anything has happened since Restore: a message
// sent or reported, or a change in what is protected. If nothing has, then passing over
// a call is right in either kind of loop, since the program is where it was.

// A reentry is the state of a replacement just after Restore.
type reentry struct {
	activity uint64
	sum      uint32
	// The calls that have yet to be passed over.
	due, save bool
}

func (m *Manager) newReentry() *reentry {
	return &reentry{activity: m.replay.Activity(), sum: m.variables.sum(), due: true, save: true}
}

// reentering reports whether a call of Save, or else of Due, is to be passed over.
func (m *Manager) reentering(save bool) bool {
	if m.replay == nil || m.replay.reentry == nil {
		return false
	}
	r := m.replay.reentry
	if (save && r.save || !save && r.due) && r.activity == m.replay.Activity() && r.sum == m.variables.sum() {
		r.due, r.save = false, !save
		return true
	}
	m.replay.reentry = nil
	return false
}

// sum returns a checksum of the protected data. What cannot be saved adds nothing.
func (vs *variables) sum() uint32 {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for _, v := range vs.all {
		switch {
		case v.Kind == kindFile:
			_ = v.write(sum)
		case v.Kind == kindEncoded:
			data, _ := value.MarshalVariable(v.v)
			sum.Write(data)
		case v.isData():
			sum.Write(v.memory())
		}
	}
	return sum.Sum32()
}
