package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// This file finds what a node's cache holds of this job under other names than the node's. Nothing
// is moved: such a folder is read as part of the node's cache, Restore makes a copy under the new
// name as for any new layout, and retention empties the folder, which is then removed.

// A former is the job's site in a folder that no live node uses. One leader looks after it.
type former struct {
	site.Site
	cache int
	lock  io.Closer // nil if the file system has no locks
}

// A claim says that a node's leader looks after a former site.
type claim struct {
	Cache  int
	Folder string
}

// sharedByAll is how many live nodes' folders show that all nodes have the same cache. Without
// such a bound, each node would look into the folder of every other.
const sharedByAll = 64

// adopt is collective. It takes over the former sites, and returns the copies in those of this
// rank. held has the copies in the rank's own sites, which it has locked, and mine is its error.
func (s *Store) adopt(ctx context.Context, held []site.Held, mine error) (adopted []site.Held, _ error) {
	if len(s.caches) == 0 {
		return nil, nil
	}
	contents := make([]uint32, len(s.caches))
	for i, cache := range s.caches {
		contents[i] = digest(slices.DeleteFunc(slices.Clone(held), func(h site.Held) bool { return h.Site.Root != cache.Root }))
	}
	all, err := team.All(ctx, s.front, contents, mine)
	if err != nil {
		return nil, err
	}
	flushed, err := team.Ask(ctx, s.front, func() (newest uint64, _ error) {
		for _, h := range held {
			if h.Site.Root == s.durable.Root && h.Committed() && s.line.Standing(h.Name.ID, nil) == site.InLine {
				newest = max(newest, h.Name.ID)
			}
		}
		return newest, nil
	})
	if err != nil {
		return nil, err
	}
	var claims []claim
	for i := 0; i < len(s.caches) && s.leads; i++ {
		live := make(map[string]uint32)
		for _, ranks := range s.layout.nodes {
			live[format.Escape(s.layout.nodeOf[ranks[0]])] = all[ranks[0]][i]
		}
		adopted = append(adopted, s.adoptIn(i, live, flushed)...)
	}
	for _, f := range s.formers {
		claims = append(claims, claim{f.cache, f.Folder()})
	}
	claimed, err := team.All(ctx, s.front, claims, nil)
	if err != nil {
		return nil, err
	}
	for i, cache := range s.caches {
		var others []site.Site
		for _, c := range claimed[slices.Index(s.layout.nodeOf, s.cfg.Node)] {
			if c.Cache == i {
				others = append(others, cache.Under(c.Folder))
			}
		}
		s.readable = append(s.readable, cache.With(others))
	}
	return adopted, nil
}

// adoptIn takes over the former sites in one cache. live has the digest of each live node's site.
//
// Where several nodes share the cache, another folder is more likely that of a node which has left than
// one of these under an old name. It is then taken only if there is nothing else to go on from.
// flushed is the line's newest checkpoint in the durable directory, or 0.
func (s *Store) adoptIn(cache int, live map[string]uint32, flushed uint64) (adopted []site.Held) {
	others, shared := s.otherFolders(cache, live)
	if shared && flushed > 0 {
		unflushedLast := func(h site.Held) bool { return h.Name.ID == s.line.Last() && h.Name.ID > flushed }
		if at := slices.IndexFunc(others, func(f folder) bool { return slices.ContainsFunc(f.held, unflushedLast) }); at >= 0 {
			s.warnOnce("the shared cache has the last checkpoint under the name of a node that is not in the job; "+
				"if the job goes back, railyard ckpt scavenge can bring that one to the directory", "folder", others[at].site.Root)
		}
		return nil
	}
	for _, f := range others {
		at, held := f.site, f.held
		lock, err := at.Lock()
		if errors.Is(err, ErrLocked) {
			continue
		} else if err != nil {
			lock = nil
		}
		if len(held) > 0 {
			s.cfg.Logger.Info("found checkpoints under another node's name in the cache", "folder", at.Root)
		}
		s.tidy(at.DropSpares())
		s.formers, adopted = append(s.formers, former{at, cache, lock}), append(adopted, held...)
	}
	return adopted
}

// A folder is the job's site under some name in a cache, with its copies.
type folder struct {
	site site.Site
	held []site.Held
}

// otherFolders lists those of one cache that are no live node's. shared says that some other is.
//
// A folder with a live node's name need not be that node's: two nodes with their own disks may have
// swapped names. The node holds the lock of its own. But locks may not reach from node to node, so
// a site that holds what the node has just reported is also taken to be the node's.
func (s *Store) otherFolders(cache int, live map[string]uint32) (others []folder, shared bool) {
	seen := 0 // sites of live nodes
	for _, at := range s.caches[cache].Siblings() {
		reported, named := live[at.Folder()]
		if named && seen >= sharedByAll {
			continue
		}
		holdings, err := at.Survey()
		f := folder{site: at}
		for _, h := range holdings {
			f.held = append(f.held, site.Held{Site: at, Holding: h})
		}
		switch {
		case err != nil:
		case named && digest(f.held) == reported:
			seen++
		default:
			others = append(others, f)
		}
	}
	return others, seen > 0
}

// digest stands for the names of some copies, and of their files.
func digest(held []site.Held) uint32 {
	var text []byte
	for _, h := range held {
		text = fmt.Appendln(text, h.Name, h.Files)
	}
	return format.Sum(text)
}

// cacheSites returns the sites that a leader looks after in its node's caches.
func (s *Store) cacheSites() []site.Site {
	sites := slices.Clone(s.caches)
	for _, f := range s.formers {
		sites = append(sites, f.Site)
	}
	return sites
}

// vacateFormers removes the former sites that have no copy left.
func (s *Store) vacateFormers() {
	s.formers = slices.DeleteFunc(s.formers, func(f former) bool {
		holdings, err := f.Survey()
		if err != nil || len(holdings) > 0 {
			return false
		}
		f.unlock()
		s.tidy(f.Vacate())
		return true
	})
}

func (f former) unlock() {
	if f.lock != nil {
		_ = f.lock.Close() // nothing was written through it
	}
}

// cacheOf returns a job's site in one of this node's caches. For no job it is one that is empty.
func (c Config) cacheOf(cache, job string) site.Site {
	return site.Cache(c.medium.fs, cache, c.Node, cmp.Or(job, "job-"))
}

// cachesOf returns a job's sites in this node's caches for one who only reads, each with those under
// all other names. Of a cache that all nodes share, only the first reader looks at them all.
func (c Config) cachesOf(job string, first bool) (sites []site.Site) {
	for _, cache := range c.caches() {
		at := c.cacheOf(cache, job)
		if others := at.Siblings(); first || len(others) <= sharedByAll {
			at = at.With(others)
		}
		sites = append(sites, at)
	}
	return sites
}
