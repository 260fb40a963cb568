package stack

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// A Job is this process's share of a job: all its ranks, or just one.
type Job struct {
	Setup   Setup
	Subject contract.Subject
	Rails   []contract.Rail

	name     string // the transport's
	runtimes []*mpi.Runtime
	link     link
	left     atomic.Pointer[mpi.Runtime] // one that a case has closed
}

// Play runs the cases in one job until one fails. Starting the job counts as
// part of the first, and closing it as part of the last.
func (j *Job) Play(ctx context.Context, cases []Case, timeout time.Duration, report func(name string, o check.Outcome)) {
	for i, c := range cases {
		outcome := check.Run(ctx, timeout, func(t *check.T) {
			if i == 0 {
				j.open(t, c)
			}
			j.eachRank(t, func(rt *mpi.Runtime) { j.play(t, rt.World(), c) })
			if i == len(cases)-1 {
				j.close(t)
			}
		})
		report(c.Name, outcome)
		if outcome.Status == check.Fail {
			if j.Setup.Threads == 0 {
				check.Run(ctx, time.Second, j.abandon)
			}
			return
		}
	}
}

func (j *Job) eachRank(t *check.T, f func(*mpi.Runtime)) {
	var ranks []func()
	for _, rt := range j.runtimes {
		if rt != nil {
			ranks = append(ranks, func() { f(rt) })
		}
	}
	t.Together(ranks...)
}

// deaf hides a bootstrap's Watch.
type deaf struct{ bootstrap.Bootstrap }

// open starts the job as its first case needs it.
func (j *Job) open(t *check.T, first Case) {
	var (
		sources []bootstrap.Bootstrap
		err     error
	)
	if j.Setup.Threads == 0 {
		sources, err = bootstrap.InProcess(Ranks(j.Rails))
	} else {
		sources = make([]bootstrap.Bootstrap, 1)
		sources[0], err = bootstrap.Detect(t.Context(), nil)
	}
	t.Must("joining the job", err)

	options, env := j.configure()
	if first.is(wraps) {
		options = append(options, mpi.WithInternal(inside.Options{FirstSequence: math.MaxUint32 - 10}))
	}
	j.runtimes = make([]*mpi.Runtime, len(sources))
	var starts []func()
	for i, source := range sources {
		if first.is(unnoticed) {
			source = deaf{source}
		}
		own := []mpi.Option{mpi.WithBootstrap(source), mpi.WithEnv(env), mpi.WithLogger(slog.New(slog.DiscardHandler))}
		if best(j.Rails).Span == contract.OtherNodes {
			own = append(own, mpi.WithNode(fmt.Sprint("node", source.Job().Rank)))
		}
		starts = append(starts, func() {
			rt, err := mpi.Init(t.Context(), slices.Concat(options, own)...)
			t.Must("mpi.Init", err)
			j.runtimes[i] = rt
		})
	}
	t.Together(starts...)
}

// configure returns the job's transports, and its settings as a user gives them.
func (j *Job) configure() (options []mpi.Option, env []string) {
	set := func(value any, key ...string) { env = append(env, fmt.Sprint(settings.Variable(key...), "=", value)) }

	transports := []btl.Transport{j.Subject.New()}
	j.name = transports[0].Name
	if j.Setup.TwoRails {
		twin := j.Subject.New()
		twin.Name = "twin"
		transports = []btl.Transport{j.link.wrap(transports[0]), twin}
	}
	var names []string
	for _, transport := range transports {
		options, names = append(options, mpi.WithPlugin(transport)), append(names, transport.Name)
		for key, value := range j.Subject.Settings {
			set(value, transport.Name, key)
		}
	}
	if best(j.Rails).Info.MaxPayload == 0 {
		// Remote memory alone carries no message.
		names = append(names, tcp.Transport().Name)
	}
	set(strings.Join(names, ","), settings.Transports)
	set(j.Setup.Faults, settings.Faults)
	if j.Setup.Small {
		set(smallLimits.eager, settings.EagerLimit)
		set(smallLimits.pipeline, settings.PipelineLimit)
		set(smallLimits.chunk, settings.ChunkSize)
		set(smallUnexpected, settings.UnexpectedLimit)
	}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, settings.Variable("launcher", "")) {
			env = append(env, entry)
		}
	}
	return options, env
}

// play gives a rank fresh communicators, and plays its roles on them.
func (j *Job) play(t *check.T, world *mpi.Comm, c Case) {
	var comms [3]*mpi.Comm
	for i := range comms {
		var err error
		comms[i], err = world.Dup(t.Context())
		t.Must("Dup", err)
	}
	if c.is(kills) {
		t.Must("the barrier before the case", world.Barrier(t.Context()))
	}
	var players []func()
	for role := world.Rank(); role < roles; role += world.Size() {
		p := &player{t: t, ctx: t.Context(), job: j, role: role, sizes: j.sizes(), comm: comms[0], other: comms[1], cues: comms[2]}
		players = append(players, func() { c.run(p) })
	}
	t.Together(players...)
	if c.is(ends | kills) {
		return
	}
	t.Must("the barrier after the case", world.Barrier(t.Context()))
	for _, comm := range comms {
		t.Must("Free", comm.Free())
	}
}

func (j *Job) close(t *check.T) {
	j.eachRank(t, func(rt *mpi.Runtime) {
		if rt != j.left.Load() {
			t.Must("Close", rt.Close(t.Context()))
		}
	})
}

func (j *Job) abandon(t *check.T) {
	j.eachRank(t, func(rt *mpi.Runtime) {
		rt.World().Abort(1)
		_ = rt.Close(t.Context()) // the case has failed already
	})
}
