package store

import (
	"context"
	"errors"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A reach lets every rank read every site of the job, until it is closed.
type reach struct {
	store   *Store
	team    team.Team
	volumes []source.Volume // numbered alike on all ranks
	own     int             // the number of this node's first cache
	server  *source.Server
	foreign bool // the sites are those of Config.From

	recovered map[format.Link]recovered
}

func (s *Store) reach(ctx context.Context) *reach { return s.reachBy(ctx, s.front) }

// reachBy is reach for the foreground or for a flush. Only one may be open at a time.
func (s *Store) reachBy(ctx context.Context, t team.Team) *reach {
	return s.reachOf(ctx, t, s.durable, s.readable)
}

// reachOf is reachBy for any job's directory, and its sites in this node's caches.
func (s *Store) reachOf(ctx context.Context, t team.Team, durable site.Site, caches []site.Site) *reach {
	r := &reach{store: s, team: t, recovered: make(map[format.Link]recovered), volumes: []source.Volume{source.Durable: &source.Local{Site: durable}}}
	for _, ranks := range s.layout.nodes {
		near := s.layout.nodeOf[ranks[0]] == s.cfg.Node
		if near {
			r.own = len(r.volumes)
		}
		for i, cache := range caches {
			if near {
				r.volumes = append(r.volumes, &source.Local{Site: cache})
			} else {
				r.volumes = append(r.volumes, source.Remote{Group: s.front.Group, Rank: ranks[s.rank()%len(ranks)], Cache: i})
			}
		}
	}
	if len(caches) > 0 && len(s.layout.nodes) > 1 {
		r.server = source.Serve(ctx, s.cfg.Scheduler, s.front.Group, caches)
	}
	return r
}

// discover is collective. It lists some checkpoints, as excerpt does.
func (r *reach) discover(ctx context.Context, ids ...uint64) ([]source.Candidate, error) {
	return team.Ask(ctx, r.team, func() ([]source.Candidate, error) {
		all, err := r.survey(ctx)
		return excerpt(all, site.IDs(ids).Has), err
	})
}

// survey lists all the checkpoints, from the newest. It is rank 0's to do.
func (r *reach) survey(ctx context.Context) ([]source.Candidate, error) {
	return source.Discover(ctx, r.volumes, func(err error) {
		r.store.cfg.Logger.Warn("cannot list a checkpoint cache", "error", err)
	})
}

// pageSize is how many of the directory's checkpoints every rank hears of at a time. Thousands may
// be pinned there, and each manifest has an entry for every rank.
const pageSize = 20

// excerpt returns the checkpoints that are wanted, the newest few, those that are only in the
// caches, and the bases of all these.
func excerpt(all []source.Candidate, wanted func(id uint64) bool) (some []source.Candidate) {
	bases := make(map[uint64]bool)
	for i, c := range all { // a base comes after what builds on it
		if i >= pageSize && c.Durable() && !wanted(c.ID) && !bases[c.ID] {
			continue
		}
		some = append(some, c)
		if m := c.Manifest(); m != nil {
			for _, base := range m.Bases {
				bases[base.ID] = true
			}
		}
	}
	return some
}

// close is collective.
func (r *reach) close(ctx context.Context) error {
	closeAll(r.volumes)
	err := team.Agree(ctx, r.team, nil)
	if r.server != nil {
		if stopping := r.server.Stop(ctx); !errors.Is(err, ErrAbandoned) {
			err = stopping
		}
	}
	return err
}

func closeAll(volumes []source.Volume) {
	for _, v := range volumes {
		v.Close()
	}
}
