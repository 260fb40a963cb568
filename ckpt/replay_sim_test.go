package ckpt_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A plague decides when the incarnations of a simulated job end.
type plague struct {
	seed  uint64
	ranks int
	rand  *rand.Rand
	dir   string
	// took is how long the job lasts when it is left alone.
	took time.Duration

	deaths int
}

func (p *plague) config() ckpt.Config {
	cfg := ckpt.Config{Dir: filepath.Join(p.dir, "durable"), FlushEvery: 2}
	cfg.Async, cfg.Incremental, cfg.Compress = p.seed&2 != 0, p.seed&4 != 0, p.seed%11 == 0
	if p.seed%3 != 0 {
		cfg.Cache = filepath.Join(p.dir, "cache")
	}
	if p.seed%5 != 0 { // or else a replacement starts from the beginning
		cfg.Interval = p.took / 8
	}
	return cfg
}

// unlock does what the kernel would for a process that has died.
func (p *plague) unlock() {
	must(filepath.WalkDir(p.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == "lock" {
			return os.Remove(path)
		}
		return err
	}))
}

func (p *plague) doom(r *sim.Rank, after time.Duration) {
	r.KillAfter(after, sim.WithProof, func() {
		p.deaths++
		p.unlock()
	})
}

func (p *plague) sometime() time.Duration { return time.Duration(p.rand.Int64N(int64(p.took))) }

// run runs the job once, and fails if a rank that was never killed repeats a step.
func (p *plague) run(born func(*sim.Rank)) (sim.Result, error) {
	defer p.unlock()
	options := []mpi.Option{mpi.WithReplayDir(p.dir)}
	if p.seed%7 == 0 {
		options = append(options, mpi.WithReplayMemory(64<<10))
	}
	return sim.Run(sim.Config{Seed: p.seed, Ranks: p.ranks, Calm: p.seed%4 != 0, Replay: true, Born: born, Options: options},
		func(ctx context.Context, r *sim.Rank) error {
			last := -1
			g := &gossip{Rank: r, ctx: ctx, seed: p.seed, me: r.Number(), size: p.ranks, stepped: func(step int) {
				if last >= 0 {
					equal("the next step", last+1, step)
				}
				last = step
			}}
			g.run(p.config())
			return nil
		})
}

// A toll counts how the runs of a test have ended.
type toll struct {
	mu    sync.Mutex
	count map[string]int
}

const (
	replayed = "replayed"
	unharmed = "unharmed"
)

var numbers = regexp.MustCompile(`\d+`)

// suffer runs the job under a plague for many seeds. A job that falls back must do so
// for a reason that fits excuses, and is run again from its checkpoint.
func suffer(t *testing.T, seeds int, excuses string, strike func(*plague, *sim.Rank)) map[string]int {
	t.Helper()
	t.Parallel()
	toll, root, excused := &toll{count: make(map[string]int)}, memoryDir(t), regexp.MustCompile(excuses)
	ran := sim.Seeds(t, seeds, func(seed uint64) (err error) {
		p := &plague{seed: seed, rand: rand.New(rand.NewPCG(seed, 1)), took: 100 * time.Millisecond, dir: filepath.Join(root, fmt.Sprint(seed))}
		p.ranks = 2 + p.rand.IntN(4)
		defer os.RemoveAll(p.dir)
		must(os.Mkdir(p.dir, 0o700))
		calm, err := p.run(nil)
		if err != nil || calm.FellBack != "" {
			return fmt.Errorf("with no death: %s%w", calm.FellBack, err)
		}
		must(os.RemoveAll(p.dir), os.Mkdir(p.dir, 0o700))

		p.took = calm.Took
		result, err := p.run(func(r *sim.Rank) { strike(p, r) })
		ending := replayed
		switch why := result.FellBack; {
		case err != nil:
			return err
		case why != "" && !excused.MatchString(why):
			return fmt.Errorf("it fell back: %s", why)
		case why != "":
			ending = numbers.ReplaceAllString(excused.FindString(why), "N")
			_, err = p.run(nil)
		case p.deaths == 0:
			ending = unharmed
		}
		toll.mu.Lock()
		defer toll.mu.Unlock()
		toll.count[ending]++
		return err
	})
	for _, ending := range slices.Sorted(maps.Keys(toll.count)) {
		t.Logf("%4d %s", toll.count[ending], ending)
	}
	// A handful of seeds, as under the race detector, may all fall back.
	if !t.Failed() && ran >= seeds && toll.count[replayed] == 0 {
		t.Errorf("no run was replayed")
	}
	return toll.count
}

// memoryDir returns a directory where a sync costs nothing, if there is one.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "railyard-test-") //nolint:usetesting // t.TempDir may be on a disk
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

const (
	tooLate = `died while the job was (saving|leaving)|died after another had left|left while another was down|has left the job|after it had left|has not welcomed` +
		`|fetch checkpoint \d+: nothing of it is left` // it died during a save in the background
	// The first incarnation had left no evidence yet of how it went on from its checkpoint.
	tooSoon     = `may be out of step`
	recordsLost = `was lost with the rank that held it`
	// What a rank has had only from another dead one has no witness.
	unwitnessed = `has diverged`
	serverDied  = `(restoring failed|failed in restoring).*peer failed`
)

func TestOneDeathIsReplayedUnlessItIsAtASaveOrAtTheEnd(t *testing.T) {
	suffer(t, 40, tooLate+"|"+tooSoon, func(p *plague, r *sim.Rank) {
		if r.Number() == int(p.seed)%p.ranks && p.deaths == 0 {
			p.doom(r, p.sometime())
		}
	})
}

func TestDeathsOneAfterAnother(t *testing.T) {
	suffer(t, 20, tooLate+"|"+tooSoon+"|"+recordsLost+"|"+unwitnessed+"|"+serverDied, func(p *plague, r *sim.Rank) {
		if p.deaths < 4 {
			p.doom(r, 3*p.sometime())
		}
	})
}

func TestTwoDeathsAtOnce(t *testing.T) {
	suffer(t, 20, tooLate+"|"+tooSoon+"|"+recordsLost+"|"+unwitnessed, func(p *plague, r *sim.Rank) {
		if first := int(p.seed) % p.ranks; p.deaths == 0 && (r.Number() == first || r.Number() == (first+1+int(p.seed/8)%(p.ranks-1))%p.ranks) {
			p.doom(r, time.Duration(rand.New(rand.NewPCG(p.seed, 2)).Int64N(int64(p.took))))
		}
	})
}

func TestReplacementDiesWhileItRecovers(t *testing.T) {
	suffer(t, 20, tooLate+"|"+tooSoon, func(p *plague, r *sim.Rank) {
		switch {
		case r.Number() != int(p.seed)%p.ranks:
		case p.deaths == 0:
			p.doom(r, p.sometime())
		case p.deaths < 4:
			p.doom(r, p.sometime()>>p.rand.IntN(10))
		}
	})
}
