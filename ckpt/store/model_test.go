package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
)

// A version is the state that a job has tried to save. Several may have one ID, if saves have failed.
type version struct {
	serial int
	id     uint64   // once it has been begun
	parent *version // that the job had last saved or restored
	state  [][]byte // by rank
}

func (v *version) String() string { return fmt.Sprintf("%d (version %d)", v.id, v.serial) }

// descends reports whether v is another version, or has come from it.
func (v *version) descends(from *version) bool {
	return v != nil && (v == from || v.parent.descends(from))
}

// changed returns a state for some ranks, most of which is as in v, which may be nil.
func (v *version) changed(random *rand.Rand, ranks int) (state [][]byte) {
	for rank := range ranks {
		data := make([]byte, 8*testBlock+rank)
		if v != nil && rank < len(v.state) {
			data = bytes.Clone(v.state[rank])
		}
		switch random.IntN(12) {
		case 0:
			data = data[:max(1, len(data)-random.IntN(2*testBlock))]
		case 1:
			data = append(data, make([]byte, random.IntN(2*testBlock))...)
		case 2, 3, 4:
		default:
			piece := data[random.IntN(len(data)):]
			for i := range piece[:min(len(piece), 1+random.IntN(40))] {
				piece[i] = byte(random.Uint32())
			}
		}
		state = append(state, data)
	}
	return state
}

// versionIn returns the one of some versions that a checkpoint holds, having compared some ranks' bytes.
func versionIn(ctx context.Context, c *Checkpoint, all []*version, ranks []int) (v *version, _ error) {
	for _, rank := range ranks {
		f, err := c.Open(ctx, rank, "state")
		if err != nil {
			return nil, err
		}
		got, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size))
		if err != nil {
			return nil, err
		}
		if v == nil {
			v = all[int(f.Meta[0])<<8|int(f.Meta[1])]
		}
		if v.id != c.ID || !bytes.Equal(got, v.state[rank]) {
			return nil, fmt.Errorf("%w for rank %d in checkpoint %d", errWrongData, rank, c.ID)
		}
	}
	return v, nil
}

var errWrongData = errors.New("WRONG DATA")

// A model is what the store has promised so far.
type model struct {
	last    *version   // the last save that succeeded
	doubts  []*version // those begun since, any of which may count
	flushed *version   // the directory alone has it, or one that came from it
	// losses is how many of the nodes that saved last can yet be lost.
	losses int
	nodes  string
	// pinned says of each whether the directory alone has it.
	pinned map[*version]bool
	bad    map[uint64]bool // false once the mark has been taken back
}

func (m model) clone() model {
	m.doubts, m.pinned, m.bad = slices.Clone(m.doubts), maps.Clone(m.pinned), maps.Clone(m.bad)
	return m
}

func (m model) ends() []*version { return append(slices.Clone(m.doubts), m.last) }

// marked reports whether a bad mark may have had a say in what the line now ends with.
func (m model) marked() bool {
	return slices.ContainsFunc(m.ends(), func(v *version) bool {
		if v == nil {
			return false
		}
		_, ever := m.bad[v.id]
		return ever
	})
}

// judge returns an error unless a restore of the newest may have had an outcome.
func (m model) judge(got *version, err error) error {
	switch {
	case errors.Is(err, ErrNoCheckpoint) && m.last == nil:
		return nil
	case errors.Is(err, ErrNoCheckpoint) || errors.Is(err, errWrongData):
		return err
	case err != nil && m.marked():
		return nil
	case err != nil:
		return err
	case m.bad[got.id]:
		return fmt.Errorf("restored %v, which is marked bad", got)
	case slices.ContainsFunc(m.ends(), func(end *version) bool { return end == got || m.marked() && end.descends(got) }):
		return nil
	}
	return fmt.Errorf("restored %v, and not one of %v", got, m.ends())
}
