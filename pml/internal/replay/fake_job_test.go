package replay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	contract "github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const patience = time.Minute

// A job is some ranks in one goroutine. What they send each other moves only in settle, which
// sends and waits call.
type job struct {
	t      *testing.T
	now    time.Duration
	ranks  []*rank  // the latest incarnation of each
	nodes  []string // by rank
	config contract.Config

	packets []packet
	// delays says which packets are held up, and with them all that follow on the same path.
	delays func(packet) bool
	// meanwhile happens once, when a rank waits and nothing else can move.
	meanwhile func()
}

// A packet is a frame of replay's, or else the message of a carrier.
type packet struct {
	from, to *rank
	frame    wire.Frame
	carrier  *op
}

// newJob returns a job whose ranks have joined. On one node, each rank's holder is the next.
func newJob(t *testing.T, size int, options ...func(*job)) *job {
	j := &job{t: t, nodes: make([]string, size), config: contract.Config{Memory: 1 << 30, Patience: patience}}
	for _, option := range options {
		option(j)
	}
	for id := range size {
		j.ranks = append(j.ranks, j.newRank(id, 0))
	}
	for _, r := range j.ranks {
		r.join()
	}
	return j
}

// settle runs the job until nothing more can move.
func (j *job) settle() {
	for moved := true; moved; {
		moved = false
		for _, r := range j.ranks {
			moved = r.tend() || moved
		}
		packets := j.packets
		j.packets = nil
		var held []packet
		for _, p := range packets {
			samePath := func(q packet) bool { return q.from == p.from && q.to == p.to }
			switch {
			case p.from.dead || p.to.dead:
			case j.delays != nil && j.delays(p) || slices.ContainsFunc(held, samePath):
				held = append(held, p)
			case p.carrier != nil:
				p.to.arrive(p.carrier)
				moved = true
			default:
				p.to.hear(p.from.id, p.frame)
				moved = true
			}
		}
		j.packets = append(held, j.packets...)
	}
}

func (j *job) living() []*rank {
	return slices.DeleteFunc(slices.Clone(j.ranks), func(r *rank) bool { return r.dead })
}

// kill ends a rank, and has the others see that.
func (j *job) kill(id int) {
	j.ranks[id].dead = true
	for _, r := range j.living() {
		r.Died(id, nil, func() { r.part(id, ErrAwaitsReplacement) })
	}
}

// start adds the next incarnation of a dead rank, which has yet to join.
func (j *job) start(id int) *rank {
	others := j.living()
	j.ranks[id] = j.newRank(id, j.ranks[id].cfg.Incarnation+1)
	for _, r := range others {
		r.gone[id] = false
		if !r.Replaced(id, nil) {
			j.t.Fatalf("rank %d does not wait for the replacement of rank %d", r.id, id)
		}
	}
	return j.ranks[id]
}

// replace kills a rank, and returns its replacement once that has joined.
func (j *job) replace(id int) *rank {
	j.kill(id)
	r := j.start(id)
	r.join()
	return r
}

// step takes all the ranks through a step.
func (j *job) step(kind contract.StepKind, note uint64) {
	for _, r := range j.ranks {
		r.enterStep(kind)
	}
	for _, r := range j.ranks {
		r.Leave(note, nil)
	}
	j.settle()
}

// pass lets time go by, with a tick each second.
func (j *job) pass(d time.Duration) {
	for end := j.now + d; j.now < end; {
		j.now += time.Second
		for _, r := range j.living() {
			r.Tick(j.now, r.moves)
		}
		j.settle()
	}
}

// goesOn checks that no living rank has given up, or has found fault with another.
func (j *job) goesOn() {
	j.t.Helper()
	for _, r := range j.living() {
		if r.gaveUp != nil || r.faults != nil {
			j.t.Fatalf("rank %d has given up for %v, and has found the faults %q", r.id, r.gaveUp, r.faults)
		}
	}
}

// A rank is one incarnation, and the Host of its Replayer. The engine that it stands for is in
// fake_engine_test.go.
type rank struct {
	*Replayer
	job   *job
	id    int
	world *comm

	dead, closing bool
	polled        bool
	moves         uint64 // of long messages
	gone, due     []bool // by rank
	arrived       []uint64

	accounts   []credit.Account
	store      stored.Messages
	unexpected []stored.Ref
	senders    map[stored.Ref]*op // the carriers of the announced messages
	posted     []*op
	carriers   map[*op]bool
	// announces makes each carrier wait for its receive, and cutsShort sends only the start of
	// each message.
	announces, cutsShort bool

	gaveUp error
	faults []string
}

func (j *job) newRank(id int, incarnation uint32) *rank {
	size := len(j.nodes)
	r := &rank{
		job: j, id: id, gone: make([]bool, size), due: make([]bool, size), arrived: make([]uint64, size),
		senders: make(map[stored.Ref]*op), carriers: make(map[*op]bool),
	}
	r.world = &comm{r, 4}
	memory, cells := credit.NewPool(1<<30, size), new(slab.Store)
	for range size {
		r.accounts = append(r.accounts, memory.Open(0))
	}
	r.store = stored.New(cells, func(rank int) *credit.Account { return &r.accounts[rank] })
	j.t.Cleanup(cells.Release)
	j.t.Cleanup(r.store.Entries.Release)
	config := j.config
	config.GiveUp = func(why error) {
		if r.gaveUp != nil {
			j.t.Errorf("rank %d gives up a second time: %v", id, why)
		}
		r.gaveUp = why
	}
	r.Replayer = New(Config{
		Config: config, Rank: id, Size: size, Incarnation: incarnation, Logger: slog.New(slog.DiscardHandler), Store: &r.store,
	}, r)
	return r
}

func (r *rank) Now() time.Duration      { return r.job.now }
func (r *rank) Go(f func())             { f() }
func (r *rank) Wake()                   {}
func (r *rank) WantTick()               {}
func (r *rank) Closing() bool           { return r.closing }
func (r *rank) Schedule(rank int)       { r.due[rank] = true }
func (r *rank) Reachable(rank int) bool { return !r.gone[rank] }
func (r *rank) Node(rank int) string    { return r.job.nodes[rank] }

func (r *rank) Fault(rank int, what string) {
	r.faults = append(r.faults, fmt.Sprintf("rank %d: %s", rank, what))
}

func (r *rank) Tell(rank int, f wire.Frame) {
	r.job.packets = append(r.job.packets, packet{from: r, to: r.job.ranks[rank], frame: f})
}

func (r *rank) Peer(rank int) PeerFacts {
	return PeerFacts{
		Incarnation: r.job.ranks[rank].cfg.Incarnation, Used: true, Gone: r.gone[rank], Polled: r.polled,
		Held: r.accounts[rank].Held(), Received: r.arrived[rank],
	}
}

func (r *rank) Await(ctx context.Context, ready func() bool) bool {
	j := r.job
	j.settle()
	if meanwhile := j.meanwhile; meanwhile != nil && !ready() {
		j.meanwhile = nil
		meanwhile()
		j.settle()
	}
	if !ready() && ctx.Err() == nil {
		j.t.Fatalf("rank %d waits for ever", r.id)
	}
	return ready()
}

func (r *rank) tend() (tended bool) {
	for rank, due := range r.due {
		if due && !r.dead && !r.gone[rank] {
			r.due[rank] = false
			r.Tend(rank)
			tended = true
		}
	}
	return tended
}

// hear takes a frame from a rank, as it is on the wire.
func (r *rank) hear(from int, f wire.Frame) {
	r.Handle(from, f.Kind, new(wire.Buffer).Build(wire.Lead(f.Kind, 0, 0, 0), 0, &f))
}

func (r *rank) join() {
	r.job.t.Helper()
	if err := r.Join(r.job.t.Context()); err != nil {
		r.job.t.Fatal(err)
	}
	r.job.settle()
}

func (r *rank) enterStep(kind contract.StepKind) contract.Step {
	r.job.t.Helper()
	step, err := r.Enter(kind)
	if err != nil {
		r.job.t.Fatal(err)
	}
	return step
}

// repeatStep takes a replacement alone through a step that the job has done.
func (r *rank) repeatStep(kind contract.StepKind) {
	r.job.t.Helper()
	if !r.enterStep(kind).Past {
		r.job.t.Fatalf("rank %d takes the step of %v for a new one", r.id, kind)
	}
	r.Leave(0, nil)
	r.job.settle()
}

func (r *rank) hasGivenUp(why string) {
	r.job.t.Helper()
	if !errors.Is(r.gaveUp, contract.ErrImpossible) || !strings.Contains(r.gaveUp.Error(), why) {
		r.job.t.Fatalf("rank %d should have given up for %q, and has for: %v", r.id, why, r.gaveUp)
	}
}

func (r *rank) isCaughtUp(want bool) {
	r.job.t.Helper()
	r.job.goesOn()
	if r.CaughtUp() != want {
		r.job.t.Fatalf("that rank %d has caught up is %t", r.id, !want)
	}
}

// hasQueued checks the payloads of the messages that no receive has taken.
func (r *rank) hasQueued(want ...string) {
	r.job.t.Helper()
	var got []string
	for _, ref := range r.unexpected {
		got = append(got, r.payload(ref))
	}
	if !slices.Equal(got, want) {
		r.job.t.Fatalf("rank %d has the messages %q, and should have %q", r.id, got, want)
	}
}
