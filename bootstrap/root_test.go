package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/launch/control"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func rootEnv(address string, rank, size int) string {
	return fmt.Sprintf(" RAILYARD_RANK=%d RAILYARD_SIZE=%d RAILYARD_ROOT=%s RAILYARD_SECRET=open-sesame", rank, size, address)
}

// start joins in the background.
func start(ctx context.Context, env string) <-chan error {
	done := make(chan error, 1)
	go func() {
		b, err := Detect(ctx, envOf(env))
		if err == nil {
			err = errors.Join(exchange(ctx, b), b.Close(ctx))
		}
		done <- err
	}()
	return done
}

// A testRoot is rank 0 on a listener of the test's, so that no port is guessed.
type testRoot struct {
	Bootstrap
	address   string
	gathering *gathering
	done      chan error
}

// awaitMissing waits until all but so many ranks have given the root their cards.
func (r testRoot) awaitMissing(n int) {
	for missing := n + 1; missing > n; time.Sleep(time.Millisecond) {
		r.gathering.mu.Lock()
		missing = r.gathering.missing
		r.gathering.mu.Unlock()
	}
}

func newRoot(l net.Listener, size int) testRoot {
	job := Job{Size: size, Secret: []byte("open-sesame")}
	s := newRootSource(job, l.Addr().String())
	s.listener = l
	return testRoot{&ordered{job: job, source: s}, s.address, s.gathering, make(chan error, 1)}
}

func startRoot(ctx context.Context, l net.Listener, size int) testRoot {
	r := newRoot(l, size)
	go func() { r.done <- errors.Join(exchange(ctx, r), r.Close(ctx)) }()
	return r
}

func succeed(t *testing.T, outcomes ...<-chan error) {
	t.Helper()
	for _, done := range outcomes {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}

func TestRanksStartInAnyOrder(t *testing.T) {
	const size = 9
	l := listen(t)
	var outcomes []<-chan error
	for rank := size - 1; rank > 0; rank-- {
		outcomes = append(outcomes, start(t.Context(), rootEnv(l.Addr().String(), rank, size)))
	}
	for range size { // Until the root is up, attempts fail.
		if conn, err := l.Accept(); err == nil {
			conn.Close()
		}
	}
	succeed(t, append(outcomes, startRoot(t.Context(), l, size).done)...)
}

func TestOnlyALoopbackRootMeansOneMachine(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.1:7": true, "[::1]:7": true, "LocalHost:7": true, "node1:7": false, "192.0.2.1:7": false} {
		b, err := Detect(t.Context(), envOf(rootEnv(address, 1, 2))) // connects to nothing
		if err != nil || b.Job().OneMachine != want {
			t.Errorf("%s: %v, %v", address, b, err)
		}
	}
}

// expiring is a context whose time runs out when the test says so.
func expiring(t *testing.T) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(t.Context())
	return ctx, func() { cancel(context.DeadlineExceeded) }
}

func TestEveryRankThatCameNamesThoseThatDidNot(t *testing.T) {
	for _, impatient := range []int{0, 3} {
		contexts := map[int]context.Context{0: t.Context(), 1: t.Context(), 3: t.Context()}
		var expire func()
		contexts[impatient], expire = expiring(t)
		root := startRoot(contexts[0], listen(t), 7)
		one, three := start(contexts[1], rootEnv(root.address, 1, 7)), start(contexts[3], rootEnv(root.address, 3, 7))
		root.awaitMissing(4)
		expire()
		for _, done := range []<-chan error{root.done, one, three} {
			wantError(t, <-done, fmt.Sprintf("rank %d timed out, with ranks 2, 4-6 missing", impatient))
		}
	}
}

func TestARankThatDiedWaitingCanStartAgain(t *testing.T) {
	g := newGathering(3)
	g.arrive(0, 3, nil, "root")
	g.arrive(1, 3, []byte("old"), "here")
	g.depart(1)
	g.arrive(1, 3, []byte("new"), "there")
	g.arrive(2, 3, nil, "elsewhere")
	if !g.done() || g.failure != nil || string(g.cards[1]) != "new" {
		t.Errorf("cards %q, failure %v", g.cards, g.failure)
	}
}

func TestAMissingRootIsNamed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	err := <-start(ctx, rootEnv(listen(t).Addr().String(), 1, 2))
	wantError(t, err, "rank 0 missing")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v is no time-out", err)
	}
}

func TestAWaitIsBoundedByDefault(t *testing.T) {
	ctx, cancel := bounded(t.Context())
	defer cancel()
	if _, ok := ctx.Deadline(); !ok {
		t.Error("there is no deadline")
	}
}

func TestAbortEndsTheFenceForAll(t *testing.T) {
	root := startRoot(t.Context(), listen(t), 3)
	guest := start(t.Context(), rootEnv(root.address, 1, 3))
	root.awaitMissing(1)
	_ = root.Abort(4, "no input")
	wantError(t, <-root.done, "rank 0 aborted with code 4: no input")
	wantError(t, <-guest, "rank 0 aborted with code 4: no input")
}

func TestAbortBeforeTheFenceIsPassedOn(t *testing.T) {
	root := newRoot(listen(t), 2)
	waiting := start(t.Context(), rootEnv(root.address, 1, 2))
	_ = root.Abort(1, "bad setting")
	wantError(t, <-waiting, "rank 0 aborted with code 1: bad setting")

	root = startRoot(t.Context(), listen(t), 2)
	guest, err := Detect(t.Context(), envOf(rootEnv(root.address, 1, 2)))
	if err != nil {
		t.Fatal(err)
	}
	_ = guest.Abort(1, "bad setting")
	wantError(t, <-root.done, "rank 1 aborted with code 1: bad setting")
}

func TestAJobThatContradictsItselfIsNamed(t *testing.T) {
	root := startRoot(t.Context(), listen(t), 3)
	wantError(t, <-start(t.Context(), rootEnv(root.address, 0, 3)), "second rank 0")
	a, b := start(t.Context(), rootEnv(root.address, 1, 3)), start(t.Context(), rootEnv(root.address, 1, 3))
	for _, done := range []<-chan error{root.done, a, b} {
		wantError(t, <-done, "two processes are rank 1")
	}
	root = startRoot(t.Context(), listen(t), 3)
	for _, done := range []<-chan error{start(t.Context(), rootEnv(root.address, 4, 5)), root.done} {
		wantError(t, <-done, "sizes disagree: rank 4", "RAILYARD_SIZE=5, and rank 0 has 3")
	}
}

func TestARank0OnAnotherHostIsNamedByBoth(t *testing.T) {
	root := startRoot(t.Context(), listen(t), 3)
	twin := newRootSource(root.Job(), root.address)
	twin.listener = listen(t)
	wantError(t, twin.exchange(t.Context(), nil), "two processes are rank 0", root.address)
	wantError(t, <-root.done, "two processes are rank 0", root.address)
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestStrangersDoNotDisturbTheJob(t *testing.T) {
	ctx := t.Context()
	root := startRoot(ctx, listen(t), 2)
	wantError(t, <-start(ctx, "RAILYARD_SECRET=guess"+rootEnv(root.address, 1, 2)), "wrong secret", "same RAILYARD_SECRET")

	garbage, absurd := dial(t, root.address), dial(t, root.address)
	if _, err := handshake.Dial(ctx, absurd, rootKey(root.Job().Secret), handshake.Hello{From: handshake.Identity{Rank: 1}}); err != nil {
		t.Fatal(err)
	}
	for _, conn := range []net.Conn{garbage, absurd} {
		_, _ = conn.Write(bytes.Repeat([]byte{0xff}, 256))
		_, _ = io.Copy(io.Discard, conn) // until the root hangs up
	}
	for range 1000 {
		dial(t, root.address)
	}
	succeed(t, start(ctx, rootEnv(root.address, 1, 2)), root.done)
}

// relay passes one connection on to address, through the given filters.
func relay(t *testing.T, address string, up, down func(io.Writer) io.Writer) string {
	l, far := listen(t), dial(t, address)
	go func() {
		near, err := l.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		go func() {
			_, _ = io.Copy(up(far), near)
			far.Close()
		}()
		_, _ = io.Copy(down(near), far)
	}()
	return l.Addr().String()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func unchanged(w io.Writer) io.Writer { return w }

// flipping changes the byte at one offset of a stream.
func flipping(offset int) func(io.Writer) io.Writer {
	return func(w io.Writer) io.Writer {
		return writerFunc(func(p []byte) (int, error) {
			if offset >= 0 && offset < len(p) {
				p[offset] ^= 0x40
			}
			offset -= len(p)
			return w.Write(p)
		})
	}
}

func TestNeitherSecretNorCardsCanBeReadOnTheWire(t *testing.T) {
	root := startRoot(t.Context(), listen(t), 2)
	spy := func(w io.Writer) io.Writer {
		var seen []byte
		return writerFunc(func(p []byte) (int, error) {
			seen = append(seen, p...)
			if bytes.Contains(seen, root.Job().Secret) || bytes.Contains(seen, cardOf(0)) {
				t.Errorf("on the wire: %q", seen)
			}
			return w.Write(p)
		})
	}
	succeed(t, start(t.Context(), rootEnv(relay(t, root.address, spy, spy), 1, 2)), root.done)
}

func TestAChangedCardIsRefused(t *testing.T) {
	root := startRoot(t.Context(), listen(t), 3)
	direct := start(t.Context(), rootEnv(root.address, 2, 3))
	wantError(t, <-start(t.Context(), rootEnv(relay(t, root.address, unchanged, flipping(MaxCard/2)), 1, 3)), "bad record MAC")
	succeed(t, direct, root.done)
}

func TestAnotherVersionIsNamed(t *testing.T) {
	ctx, expire := expiring(t)
	root := startRoot(ctx, listen(t), 2)
	const versionOffset = 7
	wantError(t, <-start(t.Context(), rootEnv(relay(t, root.address, unchanged, flipping(versionOffset)), 1, 2)), "version")
	expire()
	wantError(t, <-root.done, "rank 1 missing")
}

func FuzzReadCards(f *testing.F) {
	f.Add(control.AppendCards(nil, [][]byte{{1}, {2}}))
	f.Add(control.AppendCards(nil, [][]byte{{1}}))
	f.Fuzz(func(t *testing.T, input []byte) {
		if cards, err := readCards(2, bytes.NewReader(input)); err == nil && len(cards) != 2 {
			t.Errorf("got %d cards", len(cards))
		}
	})
}
