package store

import (
	"context"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// A Summary describes a checkpoint from its manifests and the names of its files.
// Only Archive.Verify tells whether the bytes are right.
type Summary struct {
	ID     uint64    `json:"id"`
	Time   time.Time `json:"time,omitzero"`
	Ranks  int       `json:"ranks"`
	Size   int64     `json:"size"`
	Copies []Copy    `json:"copies,omitempty"` // from the latest
	// Bases are the checkpoints that an increment builds on, from the nearest. Size does not count them.
	Bases []uint64 `json:"bases,omitempty"`
	// OutOfLine says that the job has gone on without it, so it is restored only by its ID.
	OutOfLine bool `json:"out_of_line,omitempty"`
	// Pinned and Bad are its marks: see Archive.Pin and Archive.MarkBad.
	Pinned bool `json:"pinned,omitempty"`
	Bad    bool `json:"bad,omitempty"`
	// Problem, if it is not empty, says why nothing more is known than the ID.
	Problem string `json:"problem,omitempty"`
}

// A Copy is a checkpoint in the durable directory, or spread over the caches.
type Copy struct {
	Name    string `json:"name"` // of its directory
	Durable bool   `json:"durable"`
	Scheme  Scheme `json:"scheme"` // as it was met
	Level   int    `json:"level"`  // the Every of its level
	// Missing lists the ranks of which some file was not found.
	Missing []int `json:"missing,omitempty"`
	// Losses is how many more failure domains, whichever they are, a cached copy is
	// sure to outlive. It is negative if too much may be missing already.
	Losses int   `json:"losses"`
	Sets   []Set `json:"sets,omitempty"`
}

// A Set is ranks that protect each other. Each set outlives its own losses.
type Set struct {
	Ranks   []int    `json:"ranks"`
	Domains []string `json:"domains"` // of each of them
	Losses  int      `json:"losses"`  // as in Copy
}

// List describes the checkpoints, from the newest.
func (a Archive) List(ctx context.Context) ([]Summary, error) {
	v, err := a.look(ctx)
	defer v.close()
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, 0, len(v.candidates))
	for _, c := range v.candidates {
		s := Summary{ID: c.ID, OutOfLine: c.Standing(v.line) != site.InLine, Pinned: v.marks.Pinned.Has(c.ID), Bad: v.marks.Bad.Has(c.ID)}
		if m := c.Manifest(); m == nil {
			s.Problem = c.Fault.Unpack().Error()
		} else {
			s.Time, s.Ranks, s.Size = time.Unix(0, m.Time), len(m.Parts), m.Size()
			for _, base := range m.Bases {
				s.Bases = append(s.Bases, base.ID)
			}
			for _, one := range c.Copies {
				s.Copies = append(s.Copies, summarize(one))
			}
		}
		summaries = append(summaries, s)
	}
	return summaries, nil
}

func summarize(c source.Copy) Copy {
	m := c.Manifest
	found := make(map[string]bool)
	for _, h := range c.Holders {
		for _, file := range h.Files {
			found[file] = true
		}
	}
	result := Copy{Name: c.Name.String(), Durable: c.Durable(), Scheme: Scheme(m.Scheme), Level: m.Level, Losses: m.Losses()}
	for _, p := range pieces(m) {
		if !found[p.blob.Path] {
			result.Missing = append(result.Missing, p.rank)
		}
	}
	slices.Sort(result.Missing)
	result.Missing = slices.Compact(result.Missing)
	if len(m.Sets) == 0 && len(result.Missing) > 0 {
		result.Losses = -1
	}
	for _, set := range m.Sets {
		s := Set{Losses: set.Parity}
		for _, member := range set.Members {
			s.Ranks, s.Domains = append(s.Ranks, member.Rank), append(s.Domains, m.Parts[member.Rank].Domain)
			if _, missing := slices.BinarySearch(result.Missing, member.Rank); missing {
				s.Losses--
			}
		}
		result.Sets, result.Losses = append(result.Sets, s), min(result.Losses, s.Losses)
	}
	return result
}

// A piece is a blob, and what it is to its copy.
type piece struct {
	blob        format.Blob
	rank        int // that wrote it
	set, member int // for parity; set is -1 for a part
}

// pieces lists a copy's parts, and then its parity.
func pieces(m *format.Manifest) (all []piece) {
	for rank, p := range m.Parts {
		all = append(all, piece{blob: p.Blob, rank: rank, set: -1})
	}
	for i, set := range m.Sets {
		for j, member := range set.Members {
			all = append(all, piece{member.Parity, member.Rank, i, j})
		}
	}
	return all
}
