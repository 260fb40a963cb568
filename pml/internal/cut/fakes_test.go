package cut

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/match"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
	"github.com/railyard-mpi/railyard/pml/internal/stored"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

var (
	errDead    = errors.New("the rank is dead")
	errClosing = errors.New("the engine is closing")
)

// A job runs its ranks in turn, as coroutines. Its clock moves only when all of them wait.
type job struct {
	t      *testing.T
	now    time.Duration
	ranks  []*rank
	comm   *comm
	events map[time.Duration]func()

	attempts uint64
	firstTag int
}

const tick = 50 * time.Millisecond

func newJob(t *testing.T, size int) *job {
	j := &job{t: t, comm: new(comm), events: make(map[time.Duration]func())}
	for id := range size {
		memory, cells := credit.NewPool(1<<20, 1), new(slab.Store)
		account := memory.Open(0)
		r := &rank{job: j, id: id, ctx: t.Context(), sent: make(map[int]uint64), received: make(map[int]uint64)}
		r.store = stored.New(cells, func(int) *credit.Account { return &account })
		r.tracker = NewTracker(&r.store, nil, nil)
		t.Cleanup(cells.Release)
		t.Cleanup(r.store.Entries.Release)
		j.ranks = append(j.ranks, r)
		j.comm.members = append(j.comm.members, id)
	}
	return j
}

// at has f happen once the next attempt has lasted so long.
func (j *job) at(when time.Duration, f func()) { j.events[when] = f }

// take has each member that is not absent make one attempt, and returns how long that lasted.
func (j *job) take(timeout time.Duration) time.Duration {
	j.attempts++
	var running []func() (struct{}, bool)
	for member, id := range j.comm.members {
		r := j.ranks[id]
		if r.absent {
			continue
		}
		a := Attempt{
			Among: j.comm, Rank: member, Size: len(j.comm.members), Number: j.attempts, Tag: j.tag(), Timeout: timeout,
			Objection: r.objection, Saves: func(Comm) bool { return !r.unprotected }, Allocator: r.room,
		}
		next, stop := iter.Pull(func(yield func(struct{}) bool) {
			r.yield = yield
			r.cut, r.err = r.tracker.Take(r.ctx, r, a)
			r.ended = j.now
		})
		defer stop()
		running = append(running, next)
	}
	began := j.now
	for ; j.now-began < time.Minute; j.now += tick {
		if event := j.events[j.now-began]; event != nil {
			delete(j.events, j.now-began)
			event()
		}
		for range 20 { // which is more than two trips up and down any tree here
			running = slices.DeleteFunc(running, func(next func() (struct{}, bool)) bool {
				_, waits := next()
				return !waits
			})
		}
		if len(running) == 0 {
			return j.now - began
		}
	}
	j.t.Fatalf("%d ranks wait for ever", len(running))
	return 0
}

func (j *job) tag() int { return (j.firstTag + int(j.attempts)) & maxTag }

// succeeds makes an attempt, which must succeed on every member after just so long.
func (j *job) succeeds(after time.Duration) {
	j.t.Helper()
	lasted := j.take(0)
	for _, id := range j.comm.members {
		if r := j.ranks[id]; r.err != nil || r.ended != j.now || r.listeners != 0 {
			j.t.Fatalf("rank %d ended %v before the last, with %d listeners and the error %v", id, j.now-r.ended, r.listeners, r.err)
		}
	}
	if lasted != after {
		j.t.Fatalf("the attempt lasted %v, and should have lasted %v", lasted, after)
	}
}

// fails makes an attempt, which must fail for one reason on every member that takes part.
func (j *job) fails(timeout time.Duration, cause error, reason string) {
	j.t.Helper()
	j.take(timeout)
	for _, id := range j.comm.members {
		if r := j.ranks[id]; !r.absent {
			r.hasFailed(cause, reason)
		}
	}
}

// A comm lists its members by their ranks in the job.
type comm struct {
	members []int
	broken  error
}

func (c *comm) Member(member int) int { return c.members[member] }
func (c *comm) RankOf(rank int) int   { return slices.Index(c.members, rank) }
func (c *comm) Label() string         { return "world" }
func (c *comm) Broken() error         { return c.broken }

// A rank is a frozen engine, and the Host of its cuts.
type rank struct {
	job     *job
	id      int
	yield   func(struct{}) bool
	tracker *Tracker

	// These say how it behaves in an attempt.
	ctx                             context.Context
	absent, dead, unprotected, deaf bool
	objection, thawed               error
	room                            Allocator
	leaving                         string
	reservations                    int

	sent, received map[int]uint64
	store          stored.Messages
	queue          []Stored
	receives       []Receive
	pulls          []pull
	ballots        []ballot
	listeners      int
	unlocked       bool

	// These are the outcome of the last attempt.
	cut   *Cut
	err   error
	ended time.Duration
}

type pull struct {
	buf    []byte
	region wire.Keys
	done   func(error)
}

func (p pull) finish(payload string) {
	copy(p.buf, payload)
	p.done(nil)
}

func (r *rank) Lock()                        { r.unlocked = false }
func (r *rank) Unlock()                      { r.unlocked = true }
func (r *rank) Now() time.Duration           { return r.job.now }
func (r *rank) Thawed() error                { return r.thawed }
func (r *rank) AllLeft() bool                { return r.leaving == "" }
func (r *rank) WhatIsLeaving() string        { return r.leaving }
func (r *rank) Sent() iter.Seq2[int, uint64] { return maps.All(r.sent) }
func (r *rank) Received(rank int) uint64     { return r.received[rank] }
func (r *rank) Reservations() int            { return r.reservations }
func (r *rank) Receives() []Receive          { return r.receives }
func (r *rank) Stored() iter.Seq[Stored]     { return slices.Values(r.queue) }
func (r *rank) OrphanCause(int) error        { return errDead }

func (r *rank) Await(ctx context.Context, ready func() bool) {
	for !ready() && ctx.Err() == nil {
		if !r.yield(struct{}{}) {
			r.thawed = errClosing // the test is over
		}
	}
}

func (r *rank) Pull(_ stored.Ref, buf []byte, region wire.Keys, done func(error)) {
	r.pulls = append(r.pulls, pull{buf, region, done})
}

type ballot struct {
	from, tag int
	bytes     []byte
}

func (r *rank) Post(rank, tag int, bytes []byte) {
	if to := r.job.ranks[rank]; !r.dead {
		to.ballots = append(to.ballots, ballot{r.id, tag, bytes})
	}
}

func (r *rank) DropStale(stale func(int) bool) {
	r.ballots = slices.DeleteFunc(r.ballots, func(b ballot) bool { return stale(b.tag) })
}

func (r *rank) Listen(rank, tag int) Listener {
	r.listeners++
	return &listener{r, rank, tag}
}

type listener struct {
	*rank
	from, tag int
}

func (l *listener) index() int {
	return slices.IndexFunc(l.ballots, func(b ballot) bool { return b.from == l.from && b.tag == l.tag })
}

func (l *listener) Ready() bool { return !l.deaf && (l.index() >= 0 || l.job.ranks[l.from].dead) }
func (l *listener) Cancel()     { l.listeners-- }

func (l *listener) Read(context.Context, int) ([]byte, error) {
	l.listeners--
	i := l.index()
	if i < 0 {
		return nil, fmt.Errorf("rank %d: %w", l.from, errDead)
	}
	bytes := l.ballots[i].bytes
	l.ballots = slices.Delete(l.ballots, i, i+1)
	return bytes, nil
}

// send has a whole message reach another rank, which queues it.
func (r *rank) send(to int, payload string) stored.Ref {
	r.sent[to]++
	return r.job.ranks[to].arrive(r.id, 0, len(payload), []byte(payload))
}

// announce is send for a message whose bytes stay with the sender.
func (r *rank) announce(to, size int) stored.Ref {
	r.sent[to]++
	return r.job.ranks[to].arrive(r.id, stored.Announced, size, nil)
}

func (r *rank) arrive(from int, flags uint8, size int, data []byte) stored.Ref {
	ref, _ := r.store.Add(&match.Entry{Key: match.KeyOf(uint32(from), 7), Size: uint64(size), Signature: 9, Flags: flags}, data)
	r.received[from]++
	r.tracker.Stored(ref, r.received[from])
	r.queue = append(r.queue, Stored{Ref: ref, Comm: r.job.comm})
	return ref
}

func (r *rank) free(ref stored.Ref) {
	r.queue = slices.DeleteFunc(r.queue, func(s Stored) bool { return s.Ref == ref })
	r.tracker.Freed(ref)
	r.store.Free(ref)
}

// A receive has matched a message with the tag 7.
type receive struct {
	asked, met       Pattern
	order            uint64
	payload          string
	pending, givenUp bool
	err              error
}

// sendToReceive has a message go straight to a receive of another rank's.
func (r *rank) sendToReceive(to int, payload string) *receive {
	dest, met := r.job.ranks[to], Pattern{r.job.comm, r.id, 7}
	r.sent[to]++
	dest.received[r.id]++
	o := &receive{asked: met, met: met, order: dest.tracker.Matched(), payload: payload}
	dest.receives = append(dest.receives, o)
	return o
}

func (o *receive) Asked() Pattern         { return o.asked }
func (o *receive) Outcome() (bool, error) { return !o.pending, o.err }
func (o *receive) Refill(dst []byte)      { copy(dst, o.payload) }

func (o *receive) Message() (Envelope, uint64) {
	return Envelope{Pattern: o.met, Size: len(o.payload)}, o.order
}

func (o *receive) Bytes() ([]byte, bool) {
	if o.givenUp {
		return nil, false
	}
	return []byte(o.payload + " and the rest of the buffer"), true
}

// A countingRoom counts the payloads that it has given out, and has not had back.
type countingRoom struct{ out int }

func (c *countingRoom) take(size int) ([]byte, func(), error) {
	c.out++
	return make([]byte, size), func() { c.out-- }, nil
}

// captures checks the payloads of the rank's cut.
func (r *rank) captures(want ...string) {
	t := r.job.t
	t.Helper()
	var got []string
	lost, saving := r.cut.Capture(func(_ Envelope, payload []byte) error {
		if !r.unlocked {
			t.Error("save is called with the engine locked")
		}
		got = append(got, string(payload))
		return nil
	})
	if lost != nil || saving != nil || r.unlocked || !slices.Equal(got, want) {
		t.Fatalf("rank %d captured %q, and should have %q; the errors are %v and %v, and unlocked is %t", r.id, got, want, lost, saving, r.unlocked)
	}
}

func (r *rank) hasFailed(cause error, reason string) {
	t := r.job.t
	t.Helper()
	if !errors.Is(r.err, cause) || !strings.Contains(r.err.Error(), reason) || r.cut != nil || r.listeners != 0 {
		t.Fatalf("rank %d should have failed for %q, and has %d listeners and the error %v", r.id, reason, r.listeners, r.err)
	}
}
