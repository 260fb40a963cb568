package sim

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// errWrong is a broken promise, which nothing excuses.
var errWrong = errors.New("broken promise")

func wrong(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errWrong, fmt.Sprintf(format, args...))
}

const (
	maxMessage = 16_000    // more chunks than may be in flight at once, on some rails
	maxStriped = 1_200_000 // enough for a key to each of four rails
	guard      = 8         // bytes after every receive buffer
	blank      = 0xB1      // fills a receive buffer beforehand
	poison     = 0xDE      // fills any buffer afterwards
)

// noise is where the contents of all messages come from.
var noise = func() []byte {
	b := make([]byte, 1<<16+maxStriped)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
	return b
}()

type message struct {
	from, to, tag int
	data          []byte // part of noise
}

func (m message) String() string {
	return fmt.Sprintf("the message of %d bytes from %d to %d with tag %d", len(m.data), m.from, m.to, m.tag)
}

// size returns a length that is often at or beside one of the rails' limits.
func (s *script) size() int {
	limits := []int{1, 16, 64, 100, 128, 200, 256, 300, 512, 1024}
	switch n := s.rand.IntN(40); {
	case s.striped && n >= 28:
		return stripedSize(s.rand)
	case n == 0:
		return s.rand.IntN(maxMessage)
	case n < 14:
		return s.rand.IntN(2500)
	}
	return limits[s.rand.IntN(len(limits))] + s.rand.IntN(3) - 1
}

func (s *script) contents(size int) []byte { return noise[s.rand.IntN(1<<16):][:size:size] }

func (s *script) message(from, to, tag int) message {
	return message{from, to, tag, s.contents(s.size())}
}

// newTags returns the first of n tags that the lane has not used.
func (s *script) newTags(n int) int {
	s.tags += n
	return s.tags - n
}

func (s *script) twoRanks() (a, b int) {
	a = s.rand.IntN(s.ranks)
	return a, (a + 1 + s.rand.IntN(s.ranks-1)) % s.ranks
}

// A ledger keeps every buffer that the stack has given back, full of poison. A
// late read delivers poison to somebody, and a late write shows at the end.
type ledger struct{ returned [][]byte }

func (l *ledger) takeBack(buf []byte) {
	buf = buf[:cap(buf)]
	fill(buf, poison)
	l.returned = append(l.returned, buf)
}

func (l *ledger) checkPoison() error {
	for _, buf := range l.returned {
		if !filled(buf, poison) {
			return wrong("a buffer of %d bytes was written after its call had returned", len(buf))
		}
	}
	return nil
}

func fill(buf []byte, b byte) {
	if len(buf) > 0 {
		buf[0] = b
	}
	for n := 1; n < len(buf); n *= 2 {
		copy(buf[n:], buf[:n])
	}
}

func filled(buf []byte, b byte) bool { return bytes.Count(buf, []byte{b}) == len(buf) }

func newBuffer(size int) []byte {
	buf := make([]byte, size+guard)
	fill(buf, blank)
	return buf[:size]
}

// sent checks a send that has ended.
func (l *ledger) sent(m message, buf []byte, err error) error {
	defer l.takeBack(buf)
	if !bytes.Equal(buf, m.data) {
		return wrong("the send buffer of %v was changed", m)
	}
	return err
}

// received checks a receive that has ended, and should have taken m.
func (l *ledger) received(m message, buf []byte, status mpi.Status, err error) error {
	defer l.takeBack(buf)
	stored := min(len(buf), len(m.data))
	switch truncated := errors.Is(err, mpi.ErrTruncated); {
	case err != nil && !truncated:
		return err
	case status != mpi.Status{Source: m.from, Tag: m.tag, Count: stored} || truncated != (stored < len(m.data)):
		return wrong("a receive of %d bytes gave %+v and %v, not %v", len(buf), status, err, m)
	case !bytes.Equal(buf[:stored], m.data[:stored]):
		return wrong("%v arrived damaged", m)
	case !filled(buf[stored:cap(buf)], blank):
		return wrong("bytes were written beyond %v", m)
	}
	return nil
}

// A pending operation is a request and the check of its outcome.
type pending struct {
	request mpi.Request
	check   func(mpi.Status, error) error
}

func (a *actor) send(m message) error {
	buf := slices.Clone(m.data)
	switch a.Rand.IntN(6) {
	case 0:
		return a.sent(m, buf, mpi.Ssend(a.ctx, a.comm, buf, m.to, m.tag))
	case 1:
		return a.sent(m, buf, mpi.Bsend(a.ctx, a.comm, buf, m.to, m.tag))
	}
	return a.sent(m, buf, mpi.Send(a.ctx, a.comm, buf, m.to, m.tag))
}

func (a *actor) isend(m message) pending {
	buf, start := slices.Clone(m.data), mpi.Isend[byte]
	if a.Rand.IntN(5) == 0 {
		start = mpi.Issend[byte]
	}
	return pending{start(a.comm, buf, m.to, m.tag), func(_ mpi.Status, err error) error { return a.sent(m, buf, err) }}
}

// bufferFor returns a buffer that is mostly just right for m.
func (a *actor) bufferFor(m message) []byte {
	switch a.Rand.IntN(12) {
	case 0:
		return newBuffer(a.Rand.IntN(len(m.data) + 1))
	case 1, 2:
		return newBuffer(len(m.data) + a.Rand.IntN(500))
	}
	return newBuffer(len(m.data))
}

func (a *actor) irecv(m message, source, tag int) pending {
	buf := a.bufferFor(m)
	return pending{mpi.Irecv(a.comm, buf, source, tag), func(st mpi.Status, err error) error { return a.received(m, buf, st, err) }}
}

// recv takes m in one of the blocking ways.
func (a *actor) recv(m message, source, tag int) error {
	buf := a.bufferFor(m)
	receive := func() (mpi.Status, error) { return mpi.Recv(a.ctx, a.comm, buf, source, tag) }
	want := mpi.Status{Source: m.from, Tag: m.tag, Count: len(m.data)}
	probed, err := want, error(nil)
	switch a.Rand.IntN(8) {
	case 0:
		probed, err = mpi.Probe[byte](a.ctx, a.comm, source, tag)
	case 1:
		end := a.Now() + 2*PeerTimeout
		a.poll(func() (found bool) {
			probed, found, err = mpi.Iprobe[byte](a.comm, source, tag)
			if !found && err == nil && source == mpi.AnySource && a.Now() > end {
				// Only one who sleeps is told that nobody is left to send.
				probed, err = mpi.Probe[byte](a.ctx, a.comm, source, tag)
				return true
			}
			return found || err != nil
		})
	case 2:
		var claimed mpi.Message[byte]
		claimed, probed, err = mpi.Mprobe[byte](a.ctx, a.comm, source, tag)
		receive = func() (mpi.Status, error) {
			a.dawdle()
			return claimed.Recv(a.ctx, buf)
		}
	}
	if err != nil {
		return err
	}
	if probed != want {
		return wrong("a probe gave %+v, not %v", probed, m)
	}
	status, err := receive()
	return a.received(m, buf, status, err)
}

// finish settles every operation, in one of the ways of waiting, and adds their
// errors to err. After an error it first releases those that wait for this rank.
func (a *actor) finish(err error, ops []pending) error {
	way := a.Rand.IntN(4)
	for len(ops) > 0 {
		if err != nil {
			if err := giveUp(a.Rank, a.comm, err); err != nil {
				return err
			}
		}
		var i int
		var status mpi.Status
		var outcome error
		switch way {
		case 0:
			requests := make([]mpi.Request, len(ops))
			for j, op := range ops {
				requests[j] = op.request
			}
			i, status, outcome = mpi.WaitAny(a.ctx, requests...)
			if i == mpi.Undefined {
				i = 0 // the rest were complete from the start
			}
		case 1:
			done, end := false, a.Now()+2*PeerTimeout
			a.poll(func() bool {
				status, done, outcome = ops[0].request.Test()
				return done || a.Now() > end
			})
			if !done {
				status, outcome = ops[0].request.Wait(a.ctx)
			}
		default:
			status, outcome = ops[0].request.Wait(a.ctx)
		}
		if failure := ops[i].check(status, outcome); failure != nil {
			err = failure
		}
		ops = slices.Delete(ops, i, i+1)
	}
	return err
}

// poll calls try, ever less often, until it succeeds.
func (a *actor) poll(try func() bool) {
	for pause := time.Microsecond; !try(); pause = min(2*pause, 50*time.Millisecond) {
		a.Sleep(pause)
	}
}

// dawdle sometimes computes for a while, leaving the stack to itself.
func (a *actor) dawdle() {
	if a.Rand.IntN(6) == 0 {
		a.Sleep(a.world.loop.Between(time.Microsecond, 20*time.Millisecond))
	}
}
