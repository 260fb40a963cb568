package site

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Held is a copy at a site.
type Held struct {
	Site Site
	Also []Site // the others that have some of the copy: see Merge
	Holding
	Manifest *format.Manifest // nil if it is not known to be usable
	// Bases are those that it builds on, even if it is not usable now. See also Unread.
	Bases []format.Link
	// Unread says that the system would not read its manifest. It may be sound, and an increment.
	Unread   bool
	Standing Standing
	Pinned   bool // it must stay
	Bad      bool // its checkpoint is marked so
}

// Inventory lists the copies at some sites. It leaves out those in a newer
// format, which are not this release's to judge.
func Inventory(sites ...Site) ([]Held, error) {
	var all []Held
	for _, s := range sites {
		holdings, err := s.Survey()
		if err != nil {
			return nil, err
		}
		for _, h := range holdings {
			held, ok, err := s.held(h)
			if err != nil {
				return nil, err
			} else if ok {
				all = append(all, held)
			}
		}
	}
	return all, nil
}

// held reports false for a copy that Inventory leaves out.
func (s Site) held(h Holding) (_ Held, ok bool, _ error) {
	m, err := s.Manifest(h.Name)
	if errors.Is(err, fault.ErrUnavailable) { // it may be an increment, whose bases must stay
		return Held{}, false, err
	}
	if errors.Is(err, fault.ErrNewerFormat) {
		return Held{}, false, nil
	}
	held := Held{Site: s, Holding: h, Manifest: m, Unread: Refused(err)}
	if m == nil {
		return held, true, nil
	}
	held.Bases = m.Bases
	// A write that was given up may still reach object storage, after the copy's files have gone.
	if s.FS.Traits().Objects && slices.ContainsFunc(m.Parts, func(p format.Part) bool { return !h.Has(p.Blob.Path) }) {
		held.Manifest = nil
	}
	return held, true, nil
}

// Refused reports whether the system would not read a file that is there, which says nothing of its bytes.
func Refused(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.ENOENT
}

// Merge makes one Held of those with the same name, which are shares of one copy.
func Merge(all []Held) (merged []Held) {
	place := make(map[format.Name]int)
	for _, h := range all {
		i, seen := place[h.Name]
		if !seen {
			place[h.Name], merged = len(merged), append(merged, h)
			continue
		}
		one := &merged[i]
		one.Also = append(one.Also, h.Site)
		if one.Manifest == nil {
			one.Manifest, one.Bases = h.Manifest, h.Bases
		}
		one.Unread = one.Manifest == nil && (one.Unread || h.Unread)
	}
	return merged
}

// Remove removes the copy from all its sites.
func (h Held) Remove() error {
	err := h.Site.Remove(h.Name)
	for _, at := range h.Also {
		err = errors.Join(err, at.Remove(h.Name))
	}
	return err
}

// Newer orders manifests from the newest checkpoint, and its latest copy, down.
func Newer(a, b *format.Manifest) int {
	return cmp.Or(cmp.Compare(b.ID, a.ID), cmp.Compare(b.Time, a.Time), cmp.Compare(b.Generation, a.Generation))
}

// Surplus returns the copies that may go. Those that stay are:
//   - the latest copy of each of the newest keep checkpoints. Those whose state a later one
//     repeats count as older than the rest, and those that are not in line as older still;
//   - any copy in line that outlives more losses, or is of a rarer level, than all newer ones;
//   - any copy that is bad or has no manifest, until keep checkpoints are newer. It takes none
//     of their places, and may yet be mended, or its mark be taken back;
//   - any copy that is pinned, set aside or unread.
//
// It does not know of increments: see SpareBases.
func Surplus(all []Held, keep int) (surplus []Held) {
	var usable, doubtful []Held
	for _, h := range all {
		switch {
		case h.Standing == SetAside || h.Unread:
		case h.Manifest != nil && !h.Bad:
			usable = append(usable, h)
		default:
			doubtful = append(doubtful, h)
		}
	}
	latest := make(map[uint64]uint64) // the ID of the last in line to hold each state
	for _, h := range usable {
		if m := h.Manifest; h.Standing == InLine {
			latest[m.State()] = max(latest[m.State()], m.ID)
		}
	}
	// precedence is 0 for those that matter most.
	precedence := func(h Held) int {
		switch {
		case h.Standing != InLine:
			return 2
		case h.Manifest.ID < latest[h.Manifest.State()]:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(usable, func(a, b Held) int {
		return cmp.Or(cmp.Compare(precedence(a), precedence(b)), Newer(a.Manifest, b.Manifest))
	})
	var (
		horizon       uint64 // the ID of the last of the newest keep
		seen          int    // checkpoints, as against copies
		losses, level int
	)
	for i, h := range usable {
		m, inLine, newest := h.Manifest, h.Standing == InLine, false
		if i == 0 || m.ID != usable[i-1].Manifest.ID || m.Origin != usable[i-1].Manifest.Origin {
			seen++
			if seen == keep && precedence(h) == 0 {
				horizon = m.ID
			}
			newest = seen <= keep
		}
		if !newest && (!inLine || m.Losses() <= losses && m.Level <= level) {
			surplus = append(surplus, h)
		}
		losses, level = max(losses, m.Losses()), max(level, m.Level)
	}
	for _, h := range doubtful {
		if h.Name.ID < horizon {
			surplus = append(surplus, h)
		}
	}
	return slices.DeleteFunc(surplus, func(h Held) bool { return h.Pinned })
}
