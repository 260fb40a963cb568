package store

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// Never is the Config.FlushEvery that leaves checkpoints in the cache.
const Never = -1

// A Config says where and how checkpoints are kept. All ranks must give the same,
// but for Node, Domain, Logger and the paths themselves.
type Config struct {
	// Dir is the durable directory, which identifies the job. It is required, and
	// every rank must see it. In a program that imports a driver, such as package
	// ckpt/store/s3, it may be a URL.
	Dir string
	// From is another job's directory, which is only read. Restore takes its checkpoint
	// while Dir has none.
	From string
	// Cache is node-local storage, in which a node writes to Cache/Node. It also finds what the
	// job has left there under other names. If it is empty, checkpoints go straight to Dir.
	Cache string
	// Node names this rank's node; the host name by default.
	Node string
	// Domain names the node's failure domain, such as its rack; Node by default.
	Domain string
	// Scheme protects cached checkpoints: by default XOR, or Single in one domain.
	Scheme Scheme
	// SetSize is the most ranks that protect each other: 2 to 64, and 8 by default.
	// A scheme that needs more gets them.
	SetSize int
	// Levels give some checkpoints another scheme or cache. There may be up to 8.
	Levels []Level
	// Keep is how many checkpoints stay, in the caches and in Dir; 2 by default. One
	// that is better protected than all newer ones stays too.
	Keep int
	// KeepEvery has every Nth checkpoint stay in Dir for good; 0 for none.
	KeepEvery int
	// Incremental has a checkpoint hold only the blocks that have changed since the one before.
	Incremental bool
	// Compress has the blocks compressed with Zstandard.
	Compress bool
	// FlushEvery has every Nth checkpoint copied to Dir: 10 by default, or Never.
	FlushEvery int
	// Window is the most ranks that flush or fetch at once; 64 by default.
	Window int
	// Rate limits flushing and fetching, in bytes a second for the job; 0 for no limit.
	Rate int64
	// Launch is recorded with the job's checkpoints, for [Store.LastLaunch]. By that a job
	// which is started again can tell whether they are its own. Rank 0's counts.
	Launch uint64
	// Logger hears of what was skipped, rebuilt or weakened, and of the progress of
	// long steps. If it is nil, slog's default does.
	Logger *slog.Logger
	// Scheduler is for Railyard's own layers. A program leaves it nil.
	Scheduler sched.Scheduler

	medium medium
}

// A Level treats some checkpoints differently. Each checkpoint is of the level
// with the greatest Every that divides its ID.
type Level struct {
	// Every is at least 2, and differs from level to level.
	Every int
	// Scheme and Cache, if they are empty, are those of the Config.
	Scheme Scheme
	Cache  string
}

// A medium is what tests replace, to fail at will and to meet every boundary
// with little data.
type medium struct {
	fs        disk.FS
	blockSize int64
	laneSize  int64 // a flush has no more lanes than it has multiples of this
}

func (m medium) orDefault() medium {
	if m.fs == nil {
		return medium{disk.Host{}, 256 << 10, 256 << 20}
	}
	return m
}

const maxLevels = 8

// resolve checks the configuration, and fills in its defaults. In the result the
// paths are absolute, and Levels rise from one for every checkpoint.
func (c Config) resolve() (_ Config, err error) {
	c.Logger, c.medium = cmp.Or(c.Logger, slog.Default()), c.medium.orDefault()
	c.Scheduler = sched.OrHost(c.Scheduler)
	c.SetSize, c.Keep, c.FlushEvery, c.Window = cmp.Or(c.SetSize, 8), cmp.Or(c.Keep, 2), cmp.Or(c.FlushEvery, 10), cmp.Or(c.Window, 64)
	if c.Node == "" {
		if c.Node, err = os.Hostname(); err != nil {
			return c, err
		}
	}
	c.Domain = cmp.Or(c.Domain, c.Node)
	switch {
	case c.Dir == "":
		return c, fault.Invalid("there is no directory for checkpoints: set Dir, or RAILYARD_CKPT_DIR")
	case len(c.Node) > format.MaxNodeName || len(c.Domain) > format.MaxNodeName:
		return c, fault.Invalid("the name of a node or a domain may have up to %d bytes", format.MaxNodeName)
	case c.SetSize < 2 || c.SetSize > format.MaxSetSize:
		return c, fault.Invalid("SetSize is %d, and must be from 2 to %d", c.SetSize, format.MaxSetSize)
	case c.Keep < 0 || c.KeepEvery < 0 || c.Window < 0 || c.Rate < 0 || c.FlushEvery < Never:
		return c, fault.Invalid("Keep, KeepEvery, Window and Rate cannot be negative, nor can FlushEvery unless it is Never")
	case len(c.Levels) > maxLevels:
		return c, fault.Invalid("there are %d levels; the limit is %d", len(c.Levels), maxLevels)
	}
	if !location.IsURL(c.Dir) {
		if c.Dir, err = absolute(c.Dir); err != nil {
			return c, err
		}
	}
	if c.From != "" && !location.IsURL(c.From) {
		if c.From, err = absolute(c.From); err != nil {
			return c, err
		}
	}
	c.Levels = append([]Level{{Every: 1}}, c.Levels...)
	slices.SortStableFunc(c.Levels[1:], func(a, b Level) int { return cmp.Compare(a.Every, b.Every) })
	for i := range c.Levels {
		l := &c.Levels[i]
		if i > 0 && l.Every <= c.Levels[i-1].Every {
			return c, fault.Invalid("a level's interval is %d: each must be at least 2, and differ from the others", l.Every)
		}
		l.Scheme = cmp.Or(l.Scheme, c.Scheme)
		if l.Scheme != "" {
			if l.Scheme, err = ParseScheme(string(l.Scheme)); err != nil {
				return c, fault.Invalid("%w", err)
			}
		}
		l.Cache = cmp.Or(l.Cache, c.Cache)
		if l.Cache != "" {
			if l.Cache, err = absolute(l.Cache); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// caches lists the different caches of a resolved configuration.
func (c Config) caches() (paths []string) {
	for _, l := range c.Levels {
		if l.Cache != "" && !slices.Contains(paths, l.Cache) {
			paths = append(paths, l.Cache)
		}
	}
	return paths
}

// terms spells out what all ranks must share.
func (c Config) terms() string {
	text := fmt.Sprintf("set size %d, keep %d, flush %d, window %d, rate %d", c.SetSize, c.Keep, c.FlushEvery, c.Window, c.Rate)
	text += fmt.Sprintf(", keep every %d, incremental %t, from another directory %t", c.KeepEvery, c.Incremental, c.From != "")
	for _, l := range c.Levels {
		place := "no cache"
		if l.Cache != "" {
			place = fmt.Sprint("cache ", slices.Index(c.caches(), l.Cache)+1)
		}
		text += fmt.Sprintf(", every %d: %s in %s", l.Every, cmp.Or(l.Scheme, "the default scheme"), place)
	}
	return text
}
