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

// A Fetcher lets a rank that has replaced a dead one read a checkpoint by itself,
// while the others go on. It changes nothing and locks nothing.
type Fetcher struct {
	cfg     Config
	group   Group
	durable site.Site
	caches  []site.Site
}

// NewFetcher is not collective, but comes after the job's first Open. The group has
// the ranks of the store's, and shares no channel with it. A peer's death must not
// break it, so its Abandon should do nothing.
func NewFetcher(g Group, cfg Config) (*Fetcher, error) {
	cfg, err := cfg.resolve()
	if err == nil && g == nil {
		err = fault.Invalid("there is no group")
	}
	f := &Fetcher{cfg: cfg, group: g}
	if err == nil {
		f.durable, err = cfg.medium.locate(context.Background(), cfg.Dir)
	}
	var job string
	if err == nil && len(cfg.caches()) > 0 {
		job, err = f.durable.Job()
		f.durable.FS.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("open the checkpoints for fetching: %w", err)
	}
	for _, cache := range cfg.caches() {
		f.caches = append(f.caches, site.Cache(cfg.medium.fs, cache, cfg.Node, job))
	}
	return f, nil
}

// Serve lets the other ranks read this node's caches until ctx ends, which it must
// before the group is closed. If there are no caches it returns at once.
func (f *Fetcher) Serve(ctx context.Context) {
	for len(f.caches) > 0 && ctx.Err() == nil {
		_ = source.Answer(ctx, f.group, f.caches) // whoever asked has died, or will say so
	}
}

// Fetch opens a checkpoint that the job has saved or restored. nodes names each rank's
// node. What has been lost with a node is rebuilt as it is read.
func (f *Fetcher) Fetch(ctx context.Context, id uint64, nodes []string) (*Checkpoint, error) {
	if len(nodes) != f.group.Size() {
		return nil, fault.Invalid("%d nodes are named for %d ranks", len(nodes), f.group.Size())
	}
	defer f.durable.FS.Watch(ctx)()
	volumes := []source.Volume{source.Durable: &source.Local{Site: f.durable}}
	for _, cache := range f.caches {
		volumes = append(volumes, &source.Local{Site: cache})
	}
	var servers []source.Remote
	seen := map[string]bool{f.cfg.Node: true}
	for rank, node := range nodes {
		if seen[node] || len(f.caches) == 0 {
			continue
		}
		seen[node], servers = true, append(servers, source.Remote{Group: f.group, Rank: rank})
		for i := range f.caches {
			volumes = append(volumes, source.Remote{Group: f.group, Rank: rank, Cache: i})
		}
	}
	release := func(ctx context.Context) error {
		closeAll(volumes)
		f.durable.FS.Close()
		for _, s := range servers {
			_ = s.HangUp(ctx) // one that has died holds no file open
		}
		return nil
	}
	all, err := source.Discover(ctx, volumes, func(err error) { f.cfg.Logger.Warn("cannot list a checkpoint cache", "error", err) })
	line, unread := f.durable.Line()
	candidates, err := source.Choose(all, line, id), cmp.Or(err, unread)
	at := slices.IndexFunc(candidates, func(c source.Candidate) bool { return c.Fault == nil })
	if err == nil && at < 0 {
		err = fault.Damaged("nothing of it is left")
	}
	var chain source.Chain
	if err == nil {
		chain, err = source.ChainOf(candidates[at], all)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch checkpoint %d: %w", id, errors.Join(err, release(ctx)))
	}
	return newCheckpoint(chain, volumes, nil, release), nil
}
