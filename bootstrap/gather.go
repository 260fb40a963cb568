package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// deliveryTimeout bounds a guest's time to take the cards.
const deliveryTimeout = time.Minute

// maxRuns is how many runs of missing ranks an error lists.
const maxRuns = 16

// A gathering is the root's side of the fence. It is settled once, with every
// card or with a failure, and each guest then gets the same answer.
type gathering struct {
	settled chan struct{}
	// These never change once settled is closed.
	answer  []byte
	failure error
	cards   [][]byte

	mu       sync.Mutex
	origins  []string // where each rank came from, or "" if it is missing
	missing  int
	obstacle error // the last thing that may have kept a rank out
}

func newGathering(size int) *gathering {
	return &gathering{settled: make(chan struct{}), cards: make([][]byte, size), origins: make([]string, size), missing: size}
}

// gather returns once the guests have their answer.
func (s *rootSource) gather(ctx context.Context, card []byte) ([][]byte, error) {
	if err := s.checkDescriptors(); err != nil {
		s.turnAway(err)
		return nil, err
	}
	g := s.gathering
	g.arrive(0, s.job.Size, card, s.address)
	defer s.receive(ctx, func() {})()
	defer s.watchForTwin(ctx, g.refuse)()
	select {
	case <-g.settled:
	case <-ctx.Done():
		g.giveUp(s.givingUp(ctx))
	}
	return g.cards, g.failure
}

func (s *rootSource) checkDescriptors() error {
	var limit unix.Rlimit
	if need := uint64(s.job.Size + spareDescriptors); unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && limit.Cur < need {
		return fmt.Errorf("rank 0 would run out of descriptors: it needs %d to gather %d ranks, and may open %d: raise ulimit -n", need, s.job.Size, limit.Cur)
	}
	return nil
}

// watchForTwin calls the root's address, until stop is called. If anyone but this
// process admits the call, the job has two ranks 0: that one is told, and so is found.
func (s *rootSource) watchForTwin(ctx context.Context, found func(why error)) (stop func()) {
	if s.job.OneMachine { // where a second rank 0 could not have listened
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var searching sync.WaitGroup
	searching.Go(func() {
		conn, err := s.reach(ctx)
		if err != nil {
			return
		}
		defer conn.Close()
		why := twice(0, conn.RemoteAddr().String(), conn.LocalAddr().String())
		_, _ = conn.Write(control.Failure(why).Append(nil)) // fits the socket's empty buffer
		found(why)
	})
	return func() {
		cancel()
		searching.Wait()
	}
}

func sizeDisputed(rank int, origin string, size, rootSize int) error {
	return fmt.Errorf("sizes disagree: rank %d at %s has %s=%d, and rank 0 has %d", rank, origin, sizeVariable, size, rootSize)
}

func replayDisputed(with, without int) error {
	return fmt.Errorf("rank %d has %s=replay and rank %d has not: give every rank the same", with, recoverVariable, without)
}

func twice(rank int, one, other string) error {
	return fmt.Errorf("two processes are rank %d, at %s and at %s: give each its own %s", rank, one, other, rankVariable)
}

// turnAway spends a moment on telling guests why the job cannot start.
func (s *rootSource) turnAway(why error) {
	s.gathering.refuse(why)
	ctx, allTold := context.WithTimeout(s.active, partingTimeout)
	defer allTold()
	var told atomic.Int64
	stop := s.receive(ctx, func() {
		if told.Inc() == int64(s.job.Size-1) {
			allTold()
		}
	})
	<-ctx.Done()
	stop()
}

// receive hosts guests, and calls served after each, until stop is called. That
// waits for those who have come.
func (s *rootSource) receive(ctx context.Context, served func()) (stop func()) {
	return s.accept(func(_ context.Context, r *handshake.Request) {
		s.gathering.host(ctx, r)
		served()
	}, func(err error) { s.gathering.giveUp(fmt.Errorf("rank 0 could not accept connections (%w)", err)) })
}

// accept calls host for each process that proves the secret, and broken if the
// listener fails. stop ends the context of those calls, and waits for them.
func (s *rootSource) accept(host func(context.Context, *handshake.Request), broken func(error)) (stop func()) {
	g := s.gathering
	acceptor := handshake.Acceptor{
		Key: s.key,
		Handle: func(ctx context.Context, r *handshake.Request) {
			if r.From.Rank == 0 && r.Serial == s.mark {
				r.Refuse(ctx, handshake.Refusal{Reason: "rank 0 has called itself"})
				return
			}
			host(ctx, r)
		},
		Stalled: g.note,
		Refused: func(why error) {
			if errors.Is(why, handshake.ErrSecret) || errors.Is(why, handshake.ErrVersion) {
				g.note(why)
			}
		},
	}
	open, shut := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		err := acceptor.Serve(open, s.listener)
		if s.active.Err() == nil && err != nil { // else release closed the listener
			broken(err)
		}
	})
	return func() {
		shut()
		serving.Wait()
	}
}

// host serves one guest that has proved the secret.
func (g *gathering) host(ctx context.Context, r *handshake.Request) {
	defer r.Conn.Close()
	conn, err := admit(ctx, r)
	if err != nil {
		return
	}
	_ = conn.SetDeadline(time.Now().Add(attemptTimeout))
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(partingTimeout)) })()
	hello, err := control.Read(conn)
	if hello.Kind == control.Failed {
		g.refuse(errors.New(control.Reason(string(hello.Body))))
	}
	if hello.Kind == control.Knock {
		g.refuse(replayDisputed(r.From.Rank, 0))
	} else if err != nil || hello.Kind != control.Hello {
		return
	}
	_ = conn.SetDeadline(time.Time{})
	g.arrive(r.From.Rank, hello.Number, hello.Body, conn.RemoteAddr().String())

	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if m, err := control.Read(conn); err == nil && m.Kind == control.GiveUp {
			g.giveUp(errors.New(control.Reason(string(m.Body))))
		}
	}()
	select {
	case <-g.settled:
	case <-gone:
		if g.depart(r.From.Rank) {
			return
		}
	}
	timeout := deliveryTimeout
	if g.failure != nil || ctx.Err() != nil {
		timeout = partingTimeout
	}
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = conn.Write(g.answer)
	<-gone // A guest hangs up when it has the whole answer.
}

func admit(ctx context.Context, r *handshake.Request) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	session, err := r.Admit(ctx, 0)
	if err != nil {
		return nil, err
	}
	return session.Server(ctx, r.Conn)
}

// done reports whether the gathering is settled.
func (g *gathering) done() bool { return g.answer != nil }

func (g *gathering) arrive(rank, size int, card []byte, origin string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.done():
	case size != len(g.cards) || rank >= size:
		g.fail(sizeDisputed(rank, origin, size, len(g.cards)))
	case g.origins[rank] != "":
		g.fail(twice(rank, g.origins[rank], origin))
	default:
		g.cards[rank], g.origins[rank] = card, origin
		g.missing--
		if g.missing == 0 {
			g.answer = control.AppendCards(nil, g.cards)
			close(g.settled)
		}
	}
}

// depart frees the place of a guest that hung up, so that it can be started
// again. It reports false if it is too late for that.
func (g *gathering) depart(rank int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.done() {
		return false
	}
	g.cards[rank], g.origins[rank] = nil, ""
	g.missing++
	g.obstacle = fmt.Errorf("rank %d came and then hung up", rank)
	return true
}

func (g *gathering) note(obstacle error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.obstacle = fmt.Errorf("rank 0 turned a connection away: %w", obstacle)
}

// giveUp fails the fence, and names the ranks that are missing.
func (g *gathering) giveUp(why error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.done() {
		return
	}
	err := fmt.Errorf("%w, with %s missing", why, g.absent())
	if g.obstacle != nil {
		err = fmt.Errorf("%w; %w", err, g.obstacle)
	}
	g.fail(err)
}

// refuse fails the fence, whoever is missing.
func (g *gathering) refuse(why error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.done() {
		g.fail(why)
	}
}

// fail settles the gathering. The caller holds mu.
func (g *gathering) fail(err error) {
	g.failure = err
	g.answer = control.Failure(err).Append(nil)
	close(g.settled)
}

// absent names the missing ranks, as in "ranks 2, 5-7". The caller holds mu.
func (g *gathering) absent() string {
	var runs []string
	listed := 0
	for rank := 0; rank < len(g.origins) && len(runs) < maxRuns; rank++ {
		first := rank
		for rank < len(g.origins) && g.origins[rank] == "" {
			rank++
		}
		listed += rank - first
		if rank-first == 1 {
			runs = append(runs, fmt.Sprint(first))
		} else if rank > first {
			runs = append(runs, fmt.Sprintf("%d-%d", first, rank-1))
		}
	}
	list := strings.Join(runs, ", ")
	switch {
	case g.missing == 1:
		return "rank " + list
	case listed < g.missing:
		return fmt.Sprintf("ranks %s and %d more", list, g.missing-listed)
	}
	return "ranks " + list
}
