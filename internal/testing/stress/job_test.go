package stress

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/mpi"
)

const (
	// hangTimeout is how long a job may run. It is far above what any needs.
	hangTimeout = 2 * time.Minute
	// leastLimit is the least UNEXPECTED_LIMIT.
	leastLimit = 16 << 10
)

// A scene is a small program that every rank plays on a communicator of its own.
type scene interface {
	// play is one rank's part.
	play(s *stage)
	// audit compares the ranks' records, once the job is over.
	audit() error
}

// A job is one seed's run on one network.
type job struct {
	network    network
	seed       uint64
	ranks      int
	scenes     []scene
	freezer    freezer
	internal   inside.Options
	limit      int
	eager      int // 0 leaves this and the next two to the rails
	pipeline   int
	chunk      int
	thresholds []int // the sizes at which a message changes its protocol

	fail     context.CancelCauseFunc
	runtimes sync.Map // by rank
}

func newJob(n network, seed uint64) *job {
	j := &job{network: n, seed: seed}
	random := j.random("job")
	j.ranks = 2 + random.IntN(3)
	j.freezer.rank = random.IntN(j.ranks)
	j.internal.FirstSequence = -uint32(random.IntN(400))
	j.limit = pick(random, leastLimit, 256<<10, 64<<20)
	j.thresholds = []int{0, 16, 8 << 10, 32 << 10, 64 << 10, 128 << 10}
	if random.IntN(3) > 0 {
		j.eager = pick(random, 256, 1<<10, 4<<10)
		j.pipeline, j.chunk = j.eager*pick(random, 1, 3, 8), pick(random, 4<<10, 16<<10)
		j.thresholds = []int{0, 16, j.eager, 3 * j.eager, j.pipeline, j.pipeline + j.chunk, 32 << 10}
	}

	// The scenes that take long come by turns, so that any three seeds in a row have both.
	j.scenes = []scene{new(crowd), new(pipe), new(ring), new(window), new(retraction), new(revocation)}
	random.Shuffle(len(j.scenes), func(a, b int) { j.scenes[a], j.scenes[b] = j.scenes[b], j.scenes[a] })
	switch seed % 3 {
	case 1:
		j.scenes = append(j.scenes[:1+random.IntN(3)], new(frozen))
	case 2:
		j.scenes, j.limit = append(j.scenes[:random.IntN(3)], new(burst)), leastLimit
	}
	return j
}

// random returns the series of numbers that the seed gives to a name.
func (j *job) random(name ...any) *rand.Rand {
	series := fnv.New64a()
	fmt.Fprintln(series, j.network.name, name)
	return rand.New(rand.NewPCG(j.seed, series.Sum64()))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (j *job) String() string {
	var scenes []string
	for _, s := range j.scenes {
		scenes = append(scenes, strings.TrimPrefix(fmt.Sprintf("%T", s), "*stress."))
	}
	return fmt.Sprintf("%d ranks play %v; unexpected limit %d, eager limit %d, pipeline limit %d, chunks of %d",
		j.ranks, scenes, j.limit, j.eager, j.pipeline, j.chunk)
}

func (j *job) options() []mpi.Option {
	level := slog.LevelError
	if os.Getenv("SIM_TRACE") != "" {
		level = slog.LevelDebug
	}
	opts := []mpi.Option{
		mpi.WithEnv(nil), mpi.WithInterfaces("127.0.0.0/8"), mpi.WithLogLevel(level), mpi.WithUnexpectedLimit(j.limit),
		mpi.WithEagerLimit(j.eager), mpi.WithPipelineLimit(j.pipeline), mpi.WithChunkSize(j.chunk), mpi.WithInternal(j.internal),
	}
	var names []string
	for _, transport := range j.network.transports {
		t := j.freezer.wrap(transport())
		opts, names = append(opts, mpi.WithPlugin(t)), append(names, t.Name)
		if t.Name == "tcp" && j.seed%2 == 0 {
			// The kernel then takes so little that a frozen peer leaves buffers on loan.
			opts = append(opts, mpi.WithTransportSetting(t.Name, "unsent_limit", "64k"))
		}
	}
	if j.network.faults != "" {
		opts = append(opts, mpi.WithFaults(fmt.Sprintf("%s,seed=%d", j.network.faults, j.seed)))
	}
	return append(opts, mpi.WithTransports(names...))
}

// run plays the job and audits it.
func (j *job) run(ctx context.Context) error {
	ctx, j.fail = context.WithCancelCause(ctx)
	defer j.fail(nil)
	ended := make(chan error, 1)
	go func() { ended <- j.network.start(ctx, j.ranks, j.playRank, j.options()...) }()

	var err error
	select {
	case err = <-ended:
		if ctx.Err() != nil {
			err = context.Cause(ctx) // the ranks' errors only follow from it
		}
	case <-time.After(hangTimeout):
		j.freezer.thaw()
		err = errors.Join(context.Cause(ctx), fmt.Errorf("the job hangs:\n%s", j.dump()))
	}
	for i := 0; i < len(j.scenes) && err == nil; i++ {
		if err = j.scenes[i].audit(); err != nil {
			err = fmt.Errorf("%T: %w", j.scenes[i], err)
		}
	}
	if err != nil {
		return fmt.Errorf("%w\n%v", err, j)
	}
	return nil
}

func (j *job) dump() string {
	var text strings.Builder
	for _, rt := range j.runtimes.Range {
		fmt.Fprintln(&text, rt.(*mpi.Runtime).Dump())
	}
	return text.String()
}

func (j *job) playRank(ctx context.Context, world *mpi.Comm) error {
	j.runtimes.Store(world.Rank(), world.Runtime())
	var stages []*stage
	for i, s := range j.scenes {
		comm, err := world.Dup(ctx)
		if err != nil {
			j.fail(err)
			break
		}
		comm.SetName(fmt.Sprintf("%T", s))
		stages = append(stages, &stage{job: j, ctx: ctx, comm: comm, number: i})
	}
	var playing sync.WaitGroup
	for i, s := range stages {
		playing.Go(func() { j.scenes[i].play(s) })
	}
	playing.Wait()

	for _, s := range stages {
		s.must(s.checkPoison(false))
	}
	err := exceptRevoked(world.Runtime().Close(ctx))
	if err != nil {
		j.fail(err)
	}
	for _, s := range stages {
		s.must(s.checkPoison(true))
	}
	return err
}

// exceptRevoked leaves out Close's report of the buffered sends that a revocation has ended.
func exceptRevoked(err error) error {
	// Each report has a line of its own.
	if errors.Is(err, mpi.ErrUnfinished) && errors.Is(err, mpi.ErrRevoked) && !strings.Contains(err.Error(), "\n") {
		return nil
	}
	return err
}
