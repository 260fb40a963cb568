package stress

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/mpi"
)

// expect records a receive that is about to be started. It returns its buffer, and the
// function that takes its outcome.
func (a *actor) expect(source, tag, room int) ([]byte, func(mpi.Status, bool)) {
	r, buf := &receipt{wantedTag: tag}, a.shelf.take(room)
	a.record.receipts = append(a.record.receipts, r)
	return buf, func(status mpi.Status, happened bool) {
		defer a.shelf.put(buf)
		if !happened {
			if !poisoned(buf) {
				a.must(errors.New("a receive that was withdrawn wrote to its buffer"))
			}
			return
		}
		got, skipped := buf[:status.Count], 0
		id := messageID(status.Tag - shortTags)
		if len(got) >= idSize {
			id, skipped = messageID(binary.LittleEndian.Uint32(got)), idSize
		}
		r.message, r.filled = message{id, status.Source, a.comm.Rank(), status.Tag, status.Count}, true
		switch {
		case source != mpi.AnySource && status.Source != source || tag != mpi.AnyTag && status.Tag != tag:
			a.must(fmt.Errorf("a receive from %d with tag %d took %+v", source, tag, r.message))
		case !bytes.Equal(got[skipped:], contents(uint32(id), len(got))[skipped:]):
			a.must(fmt.Errorf("a message is damaged: %+v", r.message))
		case !poisoned(buf[len(got):]):
			a.must(errTouched)
		}
	}
}

func (a *actor) recv(ctx context.Context, source, tag int) {
	buf, finish := a.expect(source, tag, a.longest())
	status, err := mpi.Recv(ctx, a.comm, buf, source, tag)
	finish(status, a.happened(ctx, false, err))
}

func (a *actor) irecv(source, tag, room int) pending {
	buf, finish := a.expect(source, tag, room)
	return pending{mpi.Irecv(a.comm, buf, source, tag), finish, true}
}

// recvSomehow tries to receive from one message to the most that is given. next gives the
// pattern of each. alone says that no other goroutine can take them.
func (a *actor) recvSomehow(ctx context.Context, alone bool, most int, next func() (source, tag int)) {
	source, tag := next()
	switch a.random.IntN(8) {
	case 0, 1:
		a.recv(ctx, source, tag)
	case 2:
		status, err := mpi.Probe[byte](ctx, a.comm, source, tag)
		if a.happened(ctx, false, err) && alone {
			a.recvProbed(tag, status)
		}
	case 3:
		status, found, err := mpi.Iprobe[byte](a.comm, source, tag)
		if a.must(err) && found && alone {
			a.recvProbed(tag, status)
		}
	case 4:
		m, status, err := mpi.Mprobe[byte](ctx, a.comm, source, tag)
		if a.happened(ctx, false, err) {
			a.recvClaimed(ctx, m, source, tag, status)
		}
	case 5:
		m, status, found, err := mpi.Improbe[byte](a.comm, source, tag)
		if a.must(err) && found {
			a.recvClaimed(ctx, m, source, tag, status)
		}
	default:
		batch := []pending{a.irecv(source, tag, a.longest())}
		for range a.random.IntN(most) {
			source, tag = next()
			batch = append(batch, a.irecv(source, tag, a.longest()))
		}
		a.dawdle()
		a.await(ctx, batch)
	}
}

// recvProbed receives a message that a probe has shown, which its sender can no longer withdraw.
func (a *actor) recvProbed(wantedTag int, probed mpi.Status) {
	a.dawdle()
	buf, finish := a.expect(probed.Source, wantedTag, probed.Count)
	status, err := mpi.Recv(a.ctx, a.comm, buf, probed.Source, probed.Tag)
	finish(status, a.must(err) && a.must(sameStatus(probed, status)))
}

// recvClaimed receives the message of a matched probe, which the end of ctx must not withdraw.
func (a *actor) recvClaimed(ctx context.Context, m mpi.Message[byte], source, tag int, probed mpi.Status) {
	a.dawdle()
	buf, finish := a.expect(source, tag, probed.Count)
	status, err := m.Recv(ctx, buf)
	finish(status, a.must(err) && a.must(sameStatus(probed, status)))
}

func sameStatus(probed, received mpi.Status) error {
	if probed != received {
		return fmt.Errorf("a probe showed %+v, and its receive took %+v", probed, received)
	}
	return nil
}

// taken returns how many messages the actor has received or discarded.
func (r *record) taken() (n int) {
	for _, got := range r.receipts {
		if got.filled || got.discarded {
			n++
		}
	}
	return n
}
