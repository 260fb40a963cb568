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
	caches  int // how many a node has
	// served are the caches under every name. If the job began from Config.From, that job's follow.
	served []site.Site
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
	f.caches, f.served = len(cfg.caches()), cfg.cachesOf(job, false)
	if cfg.From != "" {
		f.served = append(f.served, cfg.cachesOf(f.foreignJob(), false)...)
	}
	return f, nil
}

// foreignJob returns the name of the job of Config.From, or "" if no replacement can need it.
func (f *Fetcher) foreignJob() string {
	defer f.durable.FS.Close()
	if saved, _ := f.durable.HasSaved(); saved || f.caches == 0 {
		return ""
	}
	from, err := f.cfg.medium.locate(context.Background(), f.cfg.From)
	if err != nil {
		return "" // Restore reports it
	}
	defer from.FS.Close()
	job, _ := from.Job()
	return job
}

// Serve lets the other ranks read this node's caches until ctx ends, which it must
// before the group is closed. If there are no caches it returns at once.
func (f *Fetcher) Serve(ctx context.Context) {
	for f.caches > 0 && ctx.Err() == nil {
		_ = source.Answer(ctx, f.group, f.served) // whoever asked has died, or will say so
	}
}

// Fetch opens a checkpoint that the job has saved or restored, perhaps from Config.From. nodes
// names each rank's node. What has been lost with a node is rebuilt as it is read.
func (f *Fetcher) Fetch(ctx context.Context, id uint64, nodes []string) (*Checkpoint, error) {
	if len(nodes) != f.group.Size() {
		return nil, fault.Invalid("%d nodes are named for %d ranks", len(nodes), f.group.Size())
	}
	defer f.durable.FS.Watch(ctx)()
	if f.cfg.From == "" {
		return f.fetch(ctx, id, nodes, f.durable, 0)
	}
	// The choice is Restore's. A crash may have left a checkpoint in the directory, and no record.
	saved, err := f.durable.HasSaved()
	holdings, unread := f.durable.Survey()
	f.durable.FS.Close()
	if err != nil || unread != nil {
		return nil, fmt.Errorf("fetch checkpoint %d: %w", id, cmp.Or(err, unread))
	}
	if saved || slices.ContainsFunc(holdings, func(h site.Holding) bool { return h.Name.ID == id && h.Committed() }) {
		return f.fetch(ctx, id, nodes, f.durable, 0)
	}
	from, err := f.cfg.medium.locate(ctx, f.cfg.From)
	if err != nil {
		return nil, fmt.Errorf("fetch checkpoint %d: %w", id, err)
	}
	defer from.FS.Watch(ctx)()
	return f.fetch(ctx, id, nodes, from, f.caches)
}

// A lastResort is a volume of this node that a reader does not prefer to those of others.
type lastResort struct{ source.Volume }

// fetch is Fetch from one job's directory. Its caches begin at an index among those served.
func (f *Fetcher) fetch(ctx context.Context, id uint64, nodes []string, durable site.Site, served int) (*Checkpoint, error) {
	job, _ := durable.Job() // Discover reports a directory that cannot be listed
	volumes := []source.Volume{source.Durable: &source.Local{Site: durable}}
	for _, cache := range f.cfg.caches() {
		volumes = append(volumes, &source.Local{Site: f.cfg.cacheOf(cache, job)})
	}
	var servers []source.Remote
	seen := map[string]bool{f.cfg.Node: true}
	for rank, node := range nodes {
		if seen[node] || f.caches == 0 {
			continue
		}
		seen[node], servers = true, append(servers, source.Remote{Group: f.group, Rank: rank})
		for i := range f.caches {
			volumes = append(volumes, source.Remote{Group: f.group, Rank: rank, Cache: served + i})
		}
	}
	for _, cache := range f.cfg.cachesOf(job, true) { // this node's disk may have had another name
		volumes = append(volumes, lastResort{&source.Local{Site: cache}})
	}
	release := func(ctx context.Context) error {
		closeAll(volumes)
		durable.FS.Close()
		for _, s := range servers {
			_ = s.HangUp(ctx) // one that has died holds no file open
		}
		return nil
	}
	all, err := source.Discover(ctx, volumes, func(err error) { f.cfg.Logger.Warn("cannot list a checkpoint cache", "error", err) })
	line, unread := durable.Line()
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
