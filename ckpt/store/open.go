package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/erasure"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// Open is collective. It makes the directory if need be, locks it, and clears away
// what a killed job left half written. It refuses a directory that it cannot write to,
// and one that is plainly a mistake, such as one checkpoint, or a URL that has no driver.
func Open(ctx context.Context, g Group, cfg Config) (*Store, error) {
	if g == nil {
		return nil, fault.Invalid("open the checkpoint store: there is no group")
	}
	s := &Store{front: team.Team{Group: g, Channel: team.Foreground}, base: Unrelated, unusable: make(map[format.Name]bool)}
	if err := s.open(ctx, cfg); err != nil {
		s.unlock()
		return nil, fmt.Errorf("open the checkpoint store: %w", err)
	}
	return s, nil
}

// A charter is what rank 0 decides for the run.
type charter struct {
	Job           string
	Token, Launch uint64
	Line          site.Line
}

func (s *Store) open(ctx context.Context, cfg Config) error {
	cfg, err := cfg.resolve()
	if err == nil {
		s.durable, err = cfg.medium.locate(ctx, cfg.Dir)
		cfg.Dir = s.durable.Root // messages show it, and a URL may hold secrets
	}
	if err == nil {
		defer s.durable.FS.Watch(ctx)()
	}
	hellos, err := team.All(ctx, s.front, hello{cfg.Node, cfg.Domain, cfg.terms()}, err)
	if err != nil {
		return err
	}
	if s.layout, err = newLayout(hellos); err != nil {
		return err
	}
	s.cfg, s.leads = cfg, s.layout.leads(s.rank())
	s.plans = s.layout.plans(cfg, s.warnOnce)
	s.encoder = erasure.Encoder{Team: team.Team{Group: s.front.Group, Channel: team.Bulk}}

	c, err := team.Ask(ctx, s.front, s.claimDirectory)
	if err != nil {
		return err
	}
	// Otherwise saves would succeed, and leave nothing that could be restored.
	switch unseen := s.durable.Look(c.Job); {
	case errors.Is(unseen, ErrUnavailable):
		err = unseen
	case errors.Is(unseen, fs.ErrNotExist):
		err = fault.Invalid("%s on node %q is not the directory that rank 0 sees: it must be in storage that all ranks share", cfg.Dir, cfg.Node)
	}
	if err = team.Agree(ctx, s.front, err); err != nil {
		return err
	}
	s.token, s.run, s.launch = c.Token, c.Token, c.Launch
	s.line, s.lastID = c.Line, c.Line.Last()
	for _, cache := range cfg.caches() {
		s.caches = append(s.caches, site.Cache(cfg.medium.fs, cache, cfg.Node, c.Job))
	}
	if err := s.openMarks(ctx); err != nil {
		return err
	}
	return s.takeStock(ctx)
}

func (s *Store) claimDirectory() (c charter, err error) {
	if err := checkDurable(s.durable); err != nil {
		return c, err
	}
	if err := disk.MkdirAll(s.durable.FS, s.durable.Root); err != nil {
		return c, err
	}
	if err := checkWritable(s.durable); err != nil {
		return c, err
	}
	if err := s.lock(s.durable); err != nil {
		return c, err
	}
	s.tidy(s.durable.Sweep())
	if c.Job, err = s.durable.NameJob(); err != nil {
		return c, err
	}
	c.Token, c.Launch = rand.Uint64(), s.cfg.Launch
	c.Line, err = s.durable.Line()
	return c, err
}

func (s *Store) lock(at site.Site) error {
	if at.FS.Traits().Objects && !at.FS.Unlocked(at.LockFile()) {
		s.cfg.Logger.Warn("waiting to see whether the job that has the checkpoints' lock is alive", "dir", at.Root)
	}
	lock, err := at.Lock()
	switch {
	case lockFailed(at, err):
		return err
	case err != nil:
		s.cfg.Logger.Warn("cannot lock the checkpoints, so a second job would be noticed only when it saves", "error", err)
	default:
		s.locks = append(s.locks, lock)
	}
	return nil
}

// lockFailed reports whether an error of Lock is a reason to stop. Some file systems have no
// locks, and are used without. Object storage is not.
func lockFailed(at site.Site, err error) bool {
	return errors.Is(err, ErrLocked) || err != nil && at.FS.Traits().Objects
}

// unlock lets go of the locks, and of the durable directory.
func (s *Store) unlock() {
	for _, lock := range s.locks {
		_ = lock.Close() // nothing was written through it
	}
	for _, f := range s.formers {
		f.unlock()
	}
	s.locks, s.formers = nil, nil
	if s.durable.FS != nil {
		s.durable.FS.Close()
	}
}

// takeStock chooses the next ID, and removes the copies that no site has committed.
func (s *Store) takeStock(ctx context.Context) error {
	held, mine := s.survey()
	adopted, err := s.adopt(ctx, held, mine)
	if err != nil {
		return err
	}
	held = append(held, adopted...)
	var names []format.Name
	for _, h := range held {
		if h.Committed() {
			names = append(names, h.Name)
		}
	}
	all, err := team.All(ctx, s.front, names, mine)
	if err != nil {
		return err
	}
	committed := make(map[format.Name]bool)
	for _, names := range all {
		for _, name := range names {
			committed[name], s.lastID = true, max(s.lastID, name.ID)
		}
	}
	for _, h := range held {
		if !committed[h.Name] {
			s.tidy(h.Site.Remove(h.Name))
		}
	}
	s.vacateFormers()
	return nil
}

// survey locks and lists the sites that this rank looks after. A cache that does
// not work is no reason to stop: the job can restore without it.
func (s *Store) survey() (held []site.Held, _ error) {
	for _, at := range s.tended() {
		err := disk.MkdirAll(at.FS, at.Root)
		if err == nil && at.Root != s.durable.Root {
			err = s.lock(at)
		}
		var holdings []site.Holding
		if err == nil {
			s.tidy(at.DropSpares())
			holdings, err = at.Survey()
		}
		if err != nil && (at.Root == s.durable.Root || errors.Is(err, ErrLocked)) {
			return nil, err
		} else if err != nil {
			s.cfg.Logger.Warn("cannot use the checkpoint cache", "error", err)
		}
		for _, h := range holdings {
			held = append(held, site.Held{Site: at, Holding: h})
		}
	}
	return held, nil
}
