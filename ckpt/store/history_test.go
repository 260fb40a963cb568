package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A seed picks a job's settings, runs, losses, crashes and marks, but not the order in which its ranks move.
func TestRandomHistoriesKeepWhatWasPromised(t *testing.T) {
	first, _ := strconv.ParseUint(cmp.Or(os.Getenv("SIM_FIRST"), "1"), 10, 64)
	count, err := strconv.ParseUint(cmp.Or(os.Getenv("SIM_COUNT"), "4"), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	for seed := first; seed < first+count; seed++ {
		inBubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) { newSaga(t, seed).play(10) })
	}
}

// A saga is one random history of a job.
type saga struct {
	job
	random    *rand.Rand
	objects   bool
	cache     string
	rare      string // the cache of the rarer level
	versions  []*version
	sinceLoss int         // the first of them that no loss can have touched
	starting  atomic.Bool // a restart takes a read that fails for damage, and goes back
	story     []string

	mu sync.Mutex // a crash copies the model in the middle of a run
	model
}

func newSaga(t *testing.T, seed uint64) *saga {
	s := &saga{job: newJob(t, "abc", ""), random: rand.New(rand.NewPCG(seed, 0))}
	s.pinned, s.bad = make(map[*version]bool), make(map[uint64]bool)
	s.objects = s.chance(3)
	s.cache, s.rare = pick(s, "", "/cache", "/cache", "/cache"), pick(s, "", "", "/ssd")
	for _, dir := range []string{"cache", "ssd"} {
		s.fs.root.names[dir] = newDir()
	}
	s.fs.root.syncedNames = maps.Clone(s.fs.root.names)
	s.job = s.placed(s.job)
	return s
}

func pick[T any](s *saga, among ...T) T { return among[s.random.IntN(len(among))] }

func (s *saga) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

func (s *saga) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

func (s *saga) must(what string, err error) {
	if err != nil {
		s.t.Fatalf("%s: %v\nobjects %t\n%s\n%s\n%s", what, err, s.objects, strings.Join(s.story, "\n"), s.log, s.listing())
	}
}

func (s *saga) listing() (text string) {
	all, _ := s.tool().List(s.t.Context())
	for _, c := range all {
		text += fmt.Sprintf("%d: bases %v, out of line %t, pinned %t, bad %t %s\n", c.ID, c.Bases, c.OutOfLine, c.Pinned, c.Bad, c.Problem)
		for _, one := range c.Copies {
			text += fmt.Sprintf("\t%s durable %t, %s, level %d, missing %v\n", one.Name, one.Durable, one.Scheme, one.Level, one.Missing)
		}
	}
	return text
}

// placed returns a job with its directory in its own file system's bucket, if the saga has one.
func (s *saga) placed(j job) job {
	if s.objects {
		return j.inBucket()
	}
	return j
}

func (s *saga) tool() Archive {
	a := s.archive()
	a.Caches = []string{"/cache", "/ssd"}
	return a
}

func (s *saga) promise(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *saga) play(runs int) {
	for range runs {
		s.configure()
		s.mishap(s.runJob)
		s.check()
		switch s.random.IntN(6) {
		case 0:
			s.mishap(s.runTool)
		case 1:
			s.must("mark", s.someMark()())
		case 2, 3:
			s.loseNodes()
		default:
			continue
		}
		s.check()
	}
}

func (s *saga) configure() {
	if s.chance(3) {
		// The nodes share a cache, so one that left would take its checkpoints along, unless another is alone there.
		s.job.nodes = pick(s, "abc", "abc", "cab", "bca", "aabc", "abcc", "cbba", "a")
	}
	s.cfg = Config{
		Dir: s.cfg.Dir, Cache: s.cache, Scheme: pick(s, Single, Partner, XOR, XOR, ReedSolomon),
		Keep: pick(s, 1, 1, 2, 3), KeepEvery: pick(s, 0, 0, 5, 7), FlushEvery: pick(s, Never, 1, 2, 3, 10),
		Incremental: !s.chance(4), Compress: s.chance(4),
	}
	if s.rare != "" || s.chance(3) {
		s.cfg.Levels = []Level{{Every: pick(s, 2, 3, 4), Scheme: ReedSolomon, Cache: s.rare}}
	}
	s.tell("on %s: %+v", s.job.nodes, s.cfg)
}

// mishap calls f, perhaps with a crash or with writes that fail. It tells f whether they may.
func (s *saga) mishap(f func(failing bool)) {
	var (
		kind, at, length = s.random.IntN(6), s.random.IntN(pick(s, 20, 150, 600)), pick(s, 1, 1, 5, 60)
		errno            = pick(s, syscall.EIO, syscall.ENOSPC)
		survives         = pick(s, kill, powerCut, tornBy(rand.New(rand.NewPCG(s.random.Uint64(), 0))))
		wreck            *memFS
		promised         model
		when             string
	)
	s.fs.before = func(op, path string) error {
		reads := !changes(op) || op == "get" || op == "stat"
		if reads != (kind == 2) || reads && s.starting.Load() {
			return nil
		}
		at--
		switch {
		case kind == 0 && at == -1:
			wreck, when = s.fs.after(survives), op+" "+path
			s.promise(func() { promised = s.clone() })
		case kind <= 2 && kind > 0 && at < 0 && at >= -length && (errno == syscall.EIO || op != "remove" && op != "delete"):
			when = cmp.Or(when, op+" "+path)
			if op == "syncdir" { // a new folder that can be neither synced nor removed is beyond help
				at = -length
			}
			return errno
		}
		return nil
	}
	f(kind == 1 || kind == 2)
	s.fs.before = nil
	if wreck != nil {
		s.tell("CRASH before %s, with %v saved", when, promised.last)
		s.fs, s.model = wreck, promised
		s.job = s.placed(s.job)
	} else if when != "" {
		s.tell("FAILED %d from %s: %v", length, when, errno)
	}
}

// restore is collective. Every rank checks its share.
func (s *saga) restore(p proc, id uint64) (*version, error) {
	c, err := p.RestoreID(p.ctx, id)
	if err != nil {
		return nil, err
	}
	v, err := versionIn(p.ctx, c, s.versions, append(dealt(c.Ranks, p.rank(), p.front.Size()), (p.rank()+1)%c.Ranks))
	return v, errors.Join(team.Agree(p.ctx, p.front, err), c.Close(p.ctx))
}

// begin is collective. It restores the newest checkpoint, or one that is given, or with neither starts afresh.
func (s *saga) begin(p proc, anew bool, back *version, failing bool) (*version, error) {
	var from *version
	var err error
	switch {
	case anew:
	case back != nil:
		from, err = s.restore(p, back.id)
		if errors.Is(err, errWrongData) {
			return nil, err
		}
	default:
		from, err = s.restore(p, Newest)
		if wrong := team.Agree(p.ctx, p.front, s.judge(from, err)); wrong != nil && (!failing || err == nil || errors.Is(err, ErrNoCheckpoint)) {
			return nil, wrong
		}
	}
	if from == nil {
		p.Follow(Afresh)
	}
	return from, nil
}

func (s *saga) runJob(failing bool) {
	var (
		anew, saves = s.chance(12), pick(s, 0, 1, 2, 4, 9)
		back, now   *version
		marks       = make([]func() error, saves)
		budgets     = make([]int, saves)
		changing    = rand.New(rand.NewPCG(s.random.Uint64(), 0))
		fault       error
		saved       int
	)
	if s.chance(6) && len(s.versions) > 0 {
		back = s.recent()
	}
	for i := range saves {
		budgets[i] = pick(s, inFront, inFront, 0, 3*testBlock+5, 1<<16)
		if s.chance(6) {
			marks[i] = s.someMark()
		}
	}
	s.starting.Store(true)
	defer s.starting.Store(false)
	errs := s.try(func(p proc) error {
		from, err := s.begin(p, anew, back, failing)
		if p.rank() == 0 {
			s.starting.Store(false)
			now, fault = from, err
			if from != s.last { // a later checkpoint may have taken the place of the one that was flushed
				s.promise(func() { s.flushed = nil })
			}
			if from != nil && from == s.last && !failing && len(from.state) == len(s.job.nodes) {
				s.promise(func() { s.protected(p, from) })
			}
			s.tell("afresh %t, back to %v: goes on from %v", anew, back, from)
		}
		for i := 0; i < saves && err == nil; i++ {
			var serial int
			serial, err = team.Ask(p.ctx, p.front, func() (int, error) {
				time.Sleep(time.Millisecond)
				v := &version{len(s.versions), p.lastID + 1, now, now.changed(changing, len(s.job.nodes))}
				s.versions = append(s.versions, v)
				s.promise(func() { s.doubts = append(s.doubts, v) })
				return v.serial, nil
			})
			v := s.versions[serial]
			failure := v.save(p, budgets[i])
			if p.rank() == 0 {
				s.tell("save %v: %v", v, failure)
				if failure == nil {
					now, saved = v, saved+1
					s.promise(func() { s.saved(p, v) })
				}
			}
			if marks[i] != nil {
				failure = errors.Join(failure, beside(marks[i])(p))
			}
			if !failing {
				err = failure
			}
		}
		return err
	})
	s.must("the restart", fault)
	err := errors.Join(errs...)
	s.tell("close: %v", err)
	if failing {
		return
	}
	s.must("the run", err)
	if s.fs.open != 0 {
		s.must("the run", fmt.Errorf("%d files were left open", s.fs.open))
	}
	for v := range s.pinned {
		s.pinned[v] = true
	}
	if now == s.last && s.cfg.FlushEvery != Never {
		s.flushed = now
	}
	if saved > 3 && !slices.Contains(slices.Collect(maps.Values(s.bad)), true) {
		s.must("space", s.checkSpace())
	}
}

func (v *version) save(p proc, budget int) error {
	var w *Writer
	if budget == inFront {
		w = p.Begin()
	} else {
		w = p.BeginCopy(budget)
	}
	_ = w.Put("state", []byte{byte(v.serial >> 8), byte(v.serial)}, v.state[p.rank()]) // Commit reports every error
	return w.Commit(p.ctx)
}

func (s *saga) saved(p proc, v *version) {
	s.last, s.doubts = v, nil
	s.protected(p, v)
	if !v.descends(s.flushed) {
		s.flushed = nil
	}
	if p.keeps(v.id) {
		s.pinned[v] = false
	}
}

func (s *saga) protected(p proc, v *version) {
	s.losses, s.model.nodes = p.planFor(v.id).scheme.losses(), s.job.nodes
}

func (s *saga) recent() *version {
	return pick(s, s.versions[max(0, len(s.versions)-6):]...)
}

// someMark returns what changes the mark of a checkpoint, also beside a job.
func (s *saga) someMark() func() error {
	kind, age := s.random.IntN(5), s.random.IntN(4)
	return func() error {
		// A pin waits for the next save if the file of an eviction could not be removed.
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		v, a := s.last, s.tool()
		for ; age > 0 && v != nil && v.parent != nil; age-- {
			v = v.parent
		}
		if v == nil {
			return nil
		}
		var err error
		switch kind {
		case 0, 1:
			whole := s.holds(ctx, a, v) == nil // Pin cannot tell that only some nodes still have it
			err = a.Pin(ctx, v.id)
			if err == nil && whole && v.serial >= s.sinceLoss && !s.pinned[v] {
				s.promise(func() { s.pinned[v] = false })
			}
		case 2:
			s.promise(func() { delete(s.pinned, v) })
			err = a.Unpin(ctx, v.id)
		case 3:
			s.promise(func() { s.bad[v.id] = false })
			err = a.MarkBad(ctx, v.id)
			s.promise(func() { s.bad[v.id] = err == nil })
		case 4:
			if s.bad[v.id] {
				s.promise(func() { s.bad[v.id] = false })
			}
			err = a.UnmarkBad(ctx, v.id)
		}
		s.tell("%s %v: %v", []string{"pin", "pin", "unpin", "bad", "not bad"}[kind], v, err)
		if errors.Is(err, ErrInvalid) || ctx.Err() != nil { // it has gone, or a dead job's lease has yet to
			return nil
		}
		return err
	}
}

func (s *saga) runTool(bool) {
	a, ctx := s.tool(), s.t.Context()
	switch s.random.IntN(3) {
	case 0:
		keep := pick(s, 1, 2)
		removed, err := a.Prune(ctx, keep)
		s.tell("prune to %d: %v, %v", keep, removed, err)
	case 1:
		result, err := a.Scavenge(ctx)
		s.tell("scavenge: %+v, %v", result, err)
		if err == nil && s.last != nil && result.ID == s.last.id {
			s.flushed = s.last
		}
	case 2:
		_, err := a.Repair(ctx, All)
		s.tell("repair: %v", err)
	}
}

// loseNodes loses, or damages, as many nodes as the last checkpoint is said to survive.
func (s *saga) loseNodes() {
	if len(s.doubts) > 0 || s.model.nodes != s.job.nodes {
		return
	}
	for ; s.losses > 0; s.losses-- {
		node := string(pick(s, []byte(s.model.nodes)...))
		files := append(s.fs.files("/cache/"+node), s.fs.files("/ssd/"+node)...)
		if len(files) > 0 && s.chance(2) {
			path := pick(s, files...)
			s.tell("damage %s", path)
			s.flip(path, s.random.IntN(1<<20))
			s.fs.find(path).syncedData = slices.Clone(s.fs.find(path).data)
		} else {
			s.tell("lose %s", node)
			s.fs.erase("/cache/"+node, "/ssd/"+node)
		}
		s.sinceLoss = len(s.versions)
		maps.DeleteFunc(s.pinned, func(_ *version, durable bool) bool { return !durable })
	}
}

// probe returns what a job restores, and leaves its files as they may be.
func (s *saga) probe(j job) (got *version, err error) {
	j.cfg.FlushEvery = Never
	errs := j.try(func(p proc) error {
		v, failure := s.restore(p, Newest)
		if p.rank() == 0 {
			got, err = v, failure
		}
		return nil
	})
	s.must("a probe", errors.Join(errs...))
	return got, err
}

// holds returns nil if an archive can give all of a version.
func (s *saga) holds(ctx context.Context, a Archive, v *version) error {
	c, err := a.Open(ctx, v.id)
	if err != nil {
		return err
	}
	got, err := versionIn(ctx, c, s.versions, dealt(c.Ranks, 0, 1))
	if err == nil && got != v {
		err = fmt.Errorf("it holds %v", got)
	}
	return errors.Join(err, c.Close(ctx))
}

// check tries the promises on copies of the files.
func (s *saga) check() {
	j := s.placed(s.fork())
	if s.last != nil && s.chance(4) {
		j.cfg.Dir, j.cfg.From = "/heir", j.cfg.Dir
	}
	s.must("a restart from "+j.cfg.From, s.judge(s.probe(j)))

	bare := s.placed(s.fork())
	bare.fs.erase("/cache", "/ssd")
	for v, durable := range s.pinned {
		a := s.tool()
		if durable {
			a = bare.archive()
			a.Caches = nil
		}
		s.must(fmt.Sprint("pinned ", v), s.holds(s.t.Context(), a, v))
	}
	if s.flushed == nil || slices.ContainsFunc(slices.Collect(maps.Keys(s.bad)), func(id uint64) bool { return id >= s.flushed.id }) ||
		slices.ContainsFunc(s.doubts, func(v *version) bool { return !v.descends(s.flushed) }) {
		return
	}
	got, err := s.probe(bare)
	if err == nil && !got.descends(s.flushed) {
		err = fmt.Errorf("restored %v, though %v was flushed", got, s.flushed)
	}
	s.must("a restart with no caches", err)
}

// checkSpace bounds what is left after a run of several saves, besides what is pinned and the bases of what stays.
func (s *saga) checkSpace() error {
	all, err := s.tool().List(s.t.Context())
	for _, durable := range []bool{true, false} {
		var extra []uint64
		bases := make(map[uint64]bool)
		for _, c := range all {
			needed := bases[c.ID] || c.Pinned
			for _, one := range c.Copies {
				if one.Durable != durable {
					continue
				}
				if !needed {
					extra = append(extra, c.ID)
				}
				needed = false
				for _, id := range c.Bases {
					bases[id] = true
				}
			}
		}
		// Beyond Keep there may be one full checkpoint, one being flushed, and one of each stronger kind.
		if len(extra) > s.cfg.Keep+5 && (!durable || s.cfg.FlushEvery != Never) {
			return fmt.Errorf("durable %t: %v are left", durable, extra)
		}
	}
	return err
}
