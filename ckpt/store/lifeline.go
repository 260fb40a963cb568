package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/source"
)

// A Lifeline lets a rank that has replaced a dead one read a checkpoint by itself,
// while the others go on. It changes nothing and locks nothing.
type Lifeline struct {
	cfg     Config
	group   Group
	durable site.Site
	caches  []site.Site
}

// NewLifeline is not collective, but comes after the job's first Open. The group has
// the ranks of the store's, and shares no channel with it. A peer's death must not
// break it, so its Abandon should do nothing.
func NewLifeline(g Group, cfg Config) (*Lifeline, error) {
	cfg, err := cfg.resolve()
	if err == nil && g == nil {
		err = fault.Invalid("there is no group")
	}
	l := &Lifeline{cfg: cfg, group: g, durable: site.Site{FS: cfg.medium.fs, Root: cfg.Dir}}
	var job string
	if err == nil && len(cfg.caches()) > 0 {
		job, err = l.durable.Job()
	}
	if err != nil {
		return nil, fmt.Errorf("open a lifeline to the checkpoints: %w", err)
	}
	for _, cache := range cfg.caches() {
		l.caches = append(l.caches, site.Cache(cfg.medium.fs, cache, cfg.Node, job))
	}
	return l, nil
}

// Serve lets the other ranks read this node's caches until ctx ends, which it must
// before the group is closed. If there are no caches it returns at once.
func (l *Lifeline) Serve(ctx context.Context) {
	for len(l.caches) > 0 && ctx.Err() == nil {
		_ = source.Answer(ctx, l.group, l.caches) // whoever asked has died, or will say so
	}
}

// Fetch opens a checkpoint that the job has saved or restored. nodes names each rank's
// node. What has been lost with a node is rebuilt as it is read.
func (l *Lifeline) Fetch(ctx context.Context, id uint64, nodes []string) (*Checkpoint, error) {
	if len(nodes) != l.group.Size() {
		return nil, fault.Invalid("%d nodes are named for %d ranks", len(nodes), l.group.Size())
	}
	volumes := []source.Volume{source.Durable: &source.Local{Site: l.durable}}
	for _, cache := range l.caches {
		volumes = append(volumes, &source.Local{Site: cache})
	}
	var servers []source.Remote
	seen := map[string]bool{l.cfg.Node: true}
	for rank, node := range nodes {
		if seen[node] || len(l.caches) == 0 {
			continue
		}
		seen[node], servers = true, append(servers, source.Remote{Group: l.group, Rank: rank})
		for i := range l.caches {
			volumes = append(volumes, source.Remote{Group: l.group, Rank: rank, Cache: i})
		}
	}
	release := func(ctx context.Context) error {
		closeAll(volumes)
		for _, s := range servers {
			_ = s.HangUp(ctx) // one that has died holds no file open
		}
		return nil
	}
	candidates, err := source.Discover(ctx, volumes, func(err error) { l.cfg.Logger.Warn("cannot list a checkpoint cache", "error", err) })
	line, unread := l.durable.Line()
	candidates, err = source.Choose(candidates, line, id), cmp.Or(err, unread)
	at := slices.IndexFunc(candidates, func(c source.Candidate) bool { return c.Fault == nil })
	if err == nil && at < 0 {
		err = fault.Damaged("nothing of it is left")
	}
	if err != nil {
		return nil, fmt.Errorf("fetch checkpoint %d: %w", id, errors.Join(err, release(ctx)))
	}
	return newCheckpoint(source.NewReader(candidates[at], volumes), nil, release), nil
}
