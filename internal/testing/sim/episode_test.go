package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// batch is messages between random ranks. Each rank starts its operations in
// the order of the list, so the first unfinished message always has both ends
// started, whichever of them block; and each receive has only one right match.
func (s *script) batch() episode {
	type step struct {
		message
		source, tag int
	}
	shared := s.newTags(2)
	from, to := s.twoRanks()
	steps := make([]step, 1+s.rand.IntN(14))
	for i := range steps {
		if s.rand.IntN(3) == 0 {
			from, to = s.twoRanks()
		}
		m := s.message(from, to, shared+s.rand.IntN(2))
		if s.rand.IntN(20) == 0 {
			m.to = from
		}
		source, tag := from, m.tag
		// Any rank's failure ends a receive from any source, and leaves its message to the next.
		orphan := func(st step) bool { return st.source == mpi.AnySource && st.from == from && st.to == m.to }
		switch n := s.rand.IntN(6); {
		case n == 0 && !slices.ContainsFunc(steps[:i], orphan):
			tag = mpi.AnyTag
		case n == 1:
			m.tag = s.newTags(1)
			source, tag = mpi.AnySource, m.tag
		}
		steps[i] = step{m, source, tag}
	}
	return func(a *actor) (err error) {
		var ops []pending
		blocking := a.Rand.IntN(4)
		for _, st := range steps {
			switch {
			case st.from != a.me:
			case st.to != a.me && a.Rand.IntN(3) < blocking:
				err = a.send(st.message)
			default:
				ops = append(ops, a.isend(st.message))
			}
			switch {
			case st.to != a.me:
			case a.Rand.IntN(3) < blocking:
				err = a.recv(st.message, st.source, st.tag)
			default:
				ops = append(ops, a.irecv(st.message, st.source, st.tag))
				if st.source == mpi.AnySource {
					blocking = 0 // its failure must be seen, or its sender waits for ever
				}
			}
			if err != nil {
				break
			}
		}
		a.dawdle()
		return a.finish(err, ops)
	}
}

// gather has everyone send to one rank, which takes them as they come.
func (s *script) gather() episode {
	root, tag, anyTag := s.rand.IntN(s.ranks), s.newTags(1), s.rand.IntN(2) == 0
	queues := make([][]message, s.ranks)
	total, longest := 0, 0
	for from := range queues {
		for from != root && s.rand.IntN(4) > 0 {
			m := s.message(from, root, tag)
			queues[from] = append(queues[from], m)
			total, longest = total+1, max(longest, len(m.data))
		}
	}
	// Under a launcher that supervises, every death but of a rank that has been met has proof.
	var calls []message
	for to := range s.ranks {
		if _, dies := s.victims[to]; dies && to != root {
			calls = append(calls, s.message(root, to, tag))
		}
	}
	if anyTag {
		tag = mpi.AnyTag
	}
	return func(a *actor) error {
		for _, m := range calls {
			if err := m.pass(a); err != nil {
				return err
			}
		}
		if a.me != root {
			for _, m := range queues[a.me] {
				if err := a.send(m); err != nil {
					return err
				}
			}
		}
		left := slices.Clone(queues)
		for i := 0; i < total && a.me == root; i++ {
			buf := newBuffer(longest)
			status, err := mpi.Recv(a.ctx, a.comm, buf, mpi.AnySource, tag)
			if err != nil {
				a.takeBack(buf)
				return err
			}
			if len(left[status.Source]) == 0 {
				return wrong("one message too many: %+v", status)
			}
			if err := a.received(left[status.Source][0], buf, status, nil); err != nil {
				return err
			}
			left[status.Source] = left[status.Source][1:]
		}
		if anyTag {
			return a.comm.Barrier(a.ctx) // or the root could take a later episode's message
		}
		return nil
	}
}

// withdrawals has a sender and a receiver that both lose patience at random.
// The receiver must get exactly the messages whose sends reported success.
func (s *script) withdrawals() episode {
	from, to := s.twoRanks()
	tries := make([]message, 2+s.rand.IntN(5))
	first := s.newTags(len(tries))
	for i := range tries {
		tries[i] = s.message(from, to, first+i)
	}
	last := tries[len(tries)-1] // it is never withdrawn
	var delivered []int

	send := func(a *actor) error {
		for _, m := range tries[:len(tries)-1] {
			buf, blocking, start := slices.Clone(m.data), mpi.Send[byte], mpi.Isend[byte]
			if a.Rand.IntN(3) == 0 {
				blocking, start = mpi.Ssend[byte], mpi.Issend[byte]
			}
			_, withdrawn, err := a.impatiently(
				func(ctx context.Context) (mpi.Status, error) {
					return mpi.Status{}, blocking(ctx, a.comm, buf, to, m.tag)
				},
				func() mpi.Request { return start(a.comm, buf, to, m.tag) })
			if err := a.sent(m, buf, err); err != nil {
				return err
			}
			if !withdrawn {
				delivered = append(delivered, m.tag)
			}
		}
		delivered = append(delivered, last.tag)
		return a.send(last)
	}
	receive := func(a *actor) error {
		longest := slices.MaxFunc(tries, func(a, b message) int { return len(a.data) - len(b.data) })
		var got []int
		for misses := 0; !slices.Contains(got, last.tag); {
			a.dawdle()
			buf := newBuffer(len(longest.data))
			recv := func(ctx context.Context) (mpi.Status, error) { return mpi.Recv(ctx, a.comm, buf, from, mpi.AnyTag) }
			var status mpi.Status
			var withdrawn bool
			var err error
			if misses < 8 {
				status, withdrawn, err = a.impatiently(recv, func() mpi.Request { return mpi.Irecv(a.comm, buf, from, mpi.AnyTag) })
			} else {
				status, err = recv(a.ctx)
			}
			switch i := status.Tag - first; {
			case withdrawn && !filled(buf, blank):
				return wrong("a receive was withdrawn, but its buffer was written")
			case withdrawn || err != nil:
				a.takeBack(buf)
				misses++
			case i < 0 || i >= len(tries):
				return wrong("got %+v before %v", status, last)
			default:
				got, err = append(got, status.Tag), a.received(tries[i], buf, status, nil)
			}
			if err != nil {
				return err
			}
		}
		if !slices.Equal(got, delivered) {
			return wrong("the sends with tags %v succeeded, but %v arrived", delivered, got)
		}
		return nil
	}
	return between(from, send, to, receive)
}

// between is an episode for two ranks only.
func between(from int, send episode, to int, receive episode) episode {
	return func(a *actor) error {
		switch a.me {
		case from:
			return send(a)
		case to:
			return receive(a)
		}
		return nil
	}
}

// pass is the episode of one message, with blocking calls.
func (m message) pass(a *actor) error {
	return between(
		m.from, func(a *actor) error { return a.send(m) },
		m.to, func(a *actor) error { return a.recv(m, m.from, m.tag) })(a)
}

// impatiently does an operation, given in both its forms, and soon gives up on
// it in one of the three ways.
func (a *actor) impatiently(blocking func(context.Context) (mpi.Status, error), start func() mpi.Request) (status mpi.Status, withdrawn bool, err error) {
	patience := a.world.loop.Between(200*time.Nanosecond, 3*time.Millisecond) - 300*time.Nanosecond
	ctx, cancel := a.WithTimeout(a.ctx, patience)
	defer cancel()
	sign := context.DeadlineExceeded
	switch a.Rand.IntN(3) {
	case 0:
		status, err = blocking(ctx)
	case 1:
		status, err = start().Wait(ctx)
	default:
		request := start()
		a.Sleep(patience)
		request.Cancel()
		status, err = request.Wait(a.ctx)
		sign = mpi.ErrCancelled
	}
	if errors.Is(err, sign) {
		return status, true, nil
	}
	return status, false, err
}

// crowd has several goroutines in each of two ranks use one communicator at once.
func (s *script) crowd() episode {
	streams := make([][]message, 2+s.rand.IntN(3))
	from, to := s.twoRanks()
	for i := range streams {
		tag := s.newTags(1)
		for range 1 + s.rand.IntN(3) {
			streams[i] = append(streams[i], s.message(from, to, tag))
		}
		from, to = to, from
	}
	return func(a *actor) (failure error) {
		var waits []func()
		for _, stream := range streams {
			waits = append(waits, a.Go(func() error {
				for _, m := range stream {
					if err := m.pass(a); err != nil {
						failure = err
						return giveUp(a.Rank, a.comm, err)
					}
				}
				return nil
			}))
		}
		for _, wait := range waits {
			wait()
		}
		return failure
	}
}

// ring has every rank send to the next and receive from the last, in one call.
func (s *script) ring() episode {
	tag := s.newTags(1)
	messages := make([]message, s.ranks)
	for from := range messages {
		messages[from] = s.message(from, (from+1)%s.ranks, tag)
	}
	return func(a *actor) error {
		out, in := messages[a.me], messages[(a.me+s.ranks-1)%s.ranks]
		send, recv := slices.Clone(out.data), newBuffer(len(in.data))
		status, err := mpi.Sendrecv(a.ctx, a.comm, send, out.to, tag, recv, in.from, tag)
		return cmp.Or(a.sent(out, send, nil), a.received(in, recv, status, err))
	}
}

func (s *script) collective() episode {
	kind, root, n := s.rand.IntN(5), s.rand.IntN(s.ranks), s.size()/s.ranks
	data := make([][]byte, s.ranks)
	for i := range data {
		data[i] = s.contents(n * s.ranks)
	}
	arrived := 0
	return func(a *actor) (err error) {
		send, recv, want := slices.Clone(data[a.me]), make([]byte, n*s.ranks), make([]byte, n*s.ranks)
		defer a.takeBack(send)
		defer a.takeBack(recv)
		arrived++
		switch kind {
		case 0:
			if err = a.comm.Barrier(a.ctx); err == nil && arrived < s.ranks {
				return wrong("a barrier ended when %d of %d ranks had come", arrived, s.ranks)
			}
		case 1:
			err = mpi.Bcast(a.ctx, a.comm, send, root)
			copy(recv, send)
			want = data[root]
		case 2:
			err = mpi.Allreduce(a.ctx, a.comm, send, recv, mpi.Sum)
			for _, d := range data {
				for i, b := range d {
					want[i] += b
				}
			}
		case 3:
			err = mpi.Allgather(a.ctx, a.comm, send[:n], recv)
			for i, d := range data {
				copy(want[i*n:], d[:n])
			}
		default:
			err = mpi.Alltoall(a.ctx, a.comm, send, recv)
			for i, d := range data {
				copy(want[i*n:], d[a.me*n:][:n])
			}
		}
		if err == nil && !bytes.Equal(recv, want) {
			return wrong("collective %d on %d bytes gave a wrong result", kind, len(want))
		}
		return err
	}
}

// flood sends far more than the receiver may hold. It takes the last one first.
func (s *script) flood() episode {
	from, to := s.twoRanks()
	tag, size := s.newTags(2), []int{290, 1000, 1000}[s.rand.IntN(3)]
	messages := make([]message, 2*unexpectedLimit/size)
	for i := range messages {
		messages[i] = message{from, to, tag, s.contents(size)}
	}
	behind := s.message(from, to, tag+1)
	send := func(a *actor) error {
		var ops []pending
		for _, m := range messages {
			ops = append(ops, a.isend(m))
		}
		return a.finish(checkMemory(a.Rank), append(ops, a.isend(behind)))
	}
	receive := func(a *actor) error {
		if err := cmp.Or(a.recv(behind, from, behind.tag), checkMemory(a.Rank)); err != nil {
			return err
		}
		var ops []pending
		for _, m := range messages {
			ops = append(ops, a.irecv(m, from, tag))
		}
		return a.finish(nil, ops)
	}
	return between(from, send, to, receive)
}

// stream is many long messages, one after another or overlapping, whose receives are mostly posted in
// time. So its sender speculates, and more transfers are matched than may move at once.
func (s *script) stream() episode {
	from, to := s.twoRanks()
	messages := make([]message, 4+s.rand.IntN(1+s.rand.IntN(160)))
	first, longest := s.newTags(len(messages)), []int{100, 2000, maxMessage - 1100}[s.rand.IntN(3)]
	if longest > 2000 {
		messages = messages[:min(len(messages), 8)]
	}
	for i := range messages {
		messages[i] = message{from, to, first + i, s.contents(1025 + s.rand.IntN(longest))}
	}
	late := s.rand.IntN(2) * s.rand.IntN(len(messages)) // so many are received last
	send := func(a *actor) error {
		var ops []pending
		pause := a.world.loop.Between(100*time.Nanosecond, 3*time.Millisecond)
		for _, m := range messages {
			ops = append(ops, a.isend(m))
			a.Sleep(pause)
		}
		return a.finish(nil, ops)
	}
	receive := func(a *actor) error {
		var ops []pending
		for i := range messages {
			if i == len(messages)-late {
				a.Sleep(a.world.loop.Between(10*time.Microsecond, 300*time.Millisecond))
			}
			m := messages[(i+late)%len(messages)]
			ops = append(ops, a.irecv(m, from, m.tag))
		}
		return a.finish(nil, ops)
	}
	return func(a *actor) error {
		if s.bound > 0 { // it is too long for that
			return nil
		}
		return between(from, send, to, receive)(a)
	}
}

// checkMemory fails if the stack holds more than it may.
func checkMemory(r *Rank) error {
	// An announcement takes no credit, or a message behind a flood could not be
	// seen. This is the cost of one that offers a region.
	const announcement = 360
	stats := r.Runtime.Dump().Stats
	if stats.UnexpectedBytes > unexpectedLimit+announcement*stats.UnexpectedMessages {
		return wrong("too much is held: %+v", stats)
	}
	return nil
}

// farewell has rank 0 send a last message and close. Rank 1 must get it even
// afterwards, and must then learn that nothing more will come.
func (s *script) farewell(a *actor) error {
	if len(s.victims)+len(a.world.cfg.AtFault) > 0 {
		return nil
	}
	m := message{0, 1, mpi.MaxTag, noise[:s.tags*97%200]}
	return between(0, func(a *actor) error { return a.send(m) }, 1, func(a *actor) error {
		a.dawdle()
		if err := a.recv(m, 0, m.tag); err != nil {
			return err
		}
		if _, err := mpi.Recv(a.ctx, a.comm, []byte(nil), 0, m.tag); !errors.Is(err, mpi.ErrPeerClosed) {
			return wrong("a receive from a rank that has closed gave %v", err)
		}
		return nil
	})(a)
}
