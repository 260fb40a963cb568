package stress

import (
	"fmt"
	"sync"

	"github.com/railyard-mpi/railyard/mpi"
)

// A messageID is the id of the actor that sent a message, and then its number among that actor's.
type messageID uint32

const numberBits = 16

func (id messageID) actor() uint32 { return uint32(id) >> numberBits }

func (id messageID) String() string {
	return fmt.Sprintf("message %d of actor %#x", id&(1<<numberBits-1), id.actor())
}

// A message is what both ends know of one.
type message struct {
	id                      messageID
	source, dest, tag, size int
}

// A send is what its sender was told about a message.
type send struct {
	message
	call      string
	delivered bool
}

// A receipt is the outcome of one receive.
type receipt struct {
	message
	wantedTag int
	filled    bool // it was not withdrawn
	discarded bool // it was a Discard, so the message is unknown
}

// A record has one actor's sends and receives, each in the order in which they were started.
type record struct {
	sends    []*send
	receipts []*receipt
}

// A ledger gathers the records of a scene.
type ledger struct {
	mu      sync.Mutex
	records []*record
}

// close ends a rank's part once its actors have. It receives what is left, up to a last
// message from each rank, so that one which should never have come is found too.
func (l *ledger) close(s *stage) {
	a := s.newActor()
	s.must(s.comm.Barrier(s.ctx))
	var last []mpi.Request
	for rank := range s.comm.Size() {
		last = append(last, mpi.Isend[byte](s.comm, nil, rank, lastTag))
	}
	for rank := 0; rank < s.comm.Size() && s.going(); {
		status, err := mpi.Probe[byte](s.ctx, s.comm, rank, mpi.AnyTag)
		if s.must(err) && status.Tag == lastTag {
			_, err = mpi.Recv[byte](s.ctx, s.comm, nil, rank, lastTag)
			s.must(err)
			rank++
		} else {
			a.recv(s.ctx, rank, mpi.AnyTag)
		}
	}
	s.must(mpi.WaitAll(s.ctx, last...))
	l.collect(s)
}

// collect takes the records of a rank whose actors have ended.
func (l *ledger) collect(s *stage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range s.actors {
		l.records = append(l.records, &a.record)
	}
}

// audit checks that the messages received are those whose sends succeeded, once each and in order.
func (l *ledger) audit() error {
	lost, err := l.undelivered()
	if len(lost) > 0 {
		return fmt.Errorf("%d messages never arrived although their sends succeeded, such as %+v", len(lost), *lost[0])
	}
	return err
}

// undelivered checks the messages that have arrived, and returns the successful sends of those that have not.
func (l *ledger) undelivered() (lost []*send, err error) {
	sends, arrived := make(map[messageID]*send), make(map[messageID]bool)
	for _, r := range l.records {
		for _, s := range r.sends {
			sends[s.id] = s
		}
	}
	for _, r := range l.records {
		for _, got := range r.receipts {
			if !got.filled {
				continue
			}
			switch s := sends[got.id]; {
			case s == nil || s.message != got.message:
				return nil, fmt.Errorf("%+v arrived, and what was sent is %+v", got.message, s)
			case !s.delivered:
				return nil, fmt.Errorf("%v arrived although its send was withdrawn: %+v", s.id, *s)
			case arrived[s.id]:
				return nil, fmt.Errorf("%v arrived twice: %+v", s.id, *s)
			}
			arrived[got.id] = true
		}
		if err := r.checkOrder(); err != nil {
			return nil, err
		}
	}
	for _, s := range sends {
		if s.delivered && !arrived[s.id] {
			lost = append(lost, s)
		}
	}
	return lost, nil
}

// checkOrder checks that no receive passed over a message which fitted it, and which a later one took.
func (r *record) checkOrder() error {
	type pattern struct {
		actor uint32
		tag   int
	}
	newest := make(map[pattern]messageID) // of the messages that receives with the pattern have taken
	for _, got := range r.receipts {
		if !got.filled {
			continue
		}
		for _, tag := range []int{got.tag, mpi.AnyTag} {
			if other := newest[pattern{got.id.actor(), tag}]; other > got.id {
				return fmt.Errorf("%v overtook %v: %+v", other, got.id, got.message)
			}
		}
		newest[pattern{got.id.actor(), got.wantedTag}] = got.id
	}
	return nil
}
