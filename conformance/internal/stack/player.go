package stack

import (
	"context"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

// Every case has three roles. Each is a rank, unless the transport reaches only
// its own, in which case they are goroutines of one rank.
const (
	receiver = iota
	sender
	third
	roles
)

// Victim is the rank that dies, in a case in which one does.
const Victim = sender

// A player is one role of one case. A message's bytes follow from its size and
// a seed, which is its tag unless the case says otherwise.
type player struct {
	t     *check.T
	ctx   context.Context
	job   *Job
	role  int
	sizes []int

	comm, other *mpi.Comm
	cues        *mpi.Comm
}

func (p *player) rank(role int) int { return role % p.comm.Size() }

// leads reports whether p is the one role of its rank that calls collectives.
func (p *player) leads() bool { return p.role == p.comm.Rank() }

func (p *player) largest() int { return p.sizes[len(p.sizes)-1] }

func (p *player) fatalf(format string, args ...any) {
	p.t.Fatalf("rank %d: %s", p.comm.Rank(), fmt.Sprintf(format, args...))
}

func (p *player) must(err error) {
	if err != nil {
		p.fatalf("%v", err)
	}
}

func (p *player) mustBe(what string, want, got error) {
	if !errors.Is(got, want) {
		p.fatalf("%s gave %v, want %v", what, got, want)
	}
}

// cue lets another role go on from awaitCue.
func (p *player) cue(role int) { p.tell(role, true) }

func (p *player) awaitCue(role int) { p.hear(role) }

func (p *player) tell(role int, yes bool) {
	p.must(mpi.Send(p.ctx, p.cues, []bool{yes}, p.rank(role), p.role*roles+role))
}

func (p *player) hear(role int) bool {
	yes := make([]bool, 1)
	_, err := mpi.Recv(p.ctx, p.cues, yes, p.rank(role), role*roles+p.role)
	p.must(err)
	return yes[0]
}

// send spoils the buffer as soon as it is the caller's again.
func (p *player) send(role, tag, size int) {
	buf := check.Pattern(tag, size)
	p.must(mpi.Send(p.ctx, p.comm, buf, p.rank(role), tag))
	check.Spoil(buf)
}

func (p *player) recv(role, tag, size int) {
	buf := make([]byte, size)
	status, err := mpi.Recv(p.ctx, p.comm, buf, p.rank(role), tag)
	p.must(err)
	p.verify(status, buf, role, tag, size, tag)
}

// An operation is a request with its buffer.
type operation struct {
	mpi.Request
	buf []byte
}

func (p *player) isend(role, tag, size int) operation { return p.isendOn(p.comm, role, tag, size, tag) }

func (p *player) isendOn(c *mpi.Comm, role, tag, size, seed int) operation {
	buf := check.Pattern(seed, size)
	return operation{mpi.Isend(c, buf, p.rank(role), tag), buf}
}

// irecv takes a source, not a role, so that it can be a wildcard.
func (p *player) irecv(source, tag, size int) operation {
	buf := make([]byte, size)
	return operation{mpi.Irecv(p.comm, buf, source, tag), buf}
}

// sent waits for sends.
func (p *player) sent(ops ...operation) {
	for _, op := range ops {
		_, err := op.Wait(p.ctx)
		p.must(err)
		check.Spoil(op.buf)
	}
}

// received waits for a receive, and checks its message.
func (p *player) received(op operation, role, tag, size, seed int) {
	status, err := op.Wait(p.ctx)
	p.must(err)
	p.verify(status, op.buf, role, tag, size, seed)
}

func (p *player) verify(status mpi.Status, buf []byte, role, tag, size, seed int) {
	p.verifyStatus(status, role, tag, size)
	if diff := check.PatternDiff(seed, buf[:size]); diff != "" {
		p.fatalf("the message of %d bytes with tag %d is wrong %s", size, tag, diff)
	}
}

func (p *player) verifyStatus(got mpi.Status, role, tag, size int) {
	if want := (mpi.Status{Source: p.rank(role), Tag: tag, Count: size}); got != want {
		check.Equal(p.t, fmt.Sprintf("rank %d: a status", p.comm.Rank()), want, got)
	}
}

func (p *player) probe(role, tag, size int) {
	status, err := mpi.Probe[byte](p.ctx, p.comm, p.rank(role), tag)
	p.must(err)
	p.verifyStatus(status, role, tag, size)
}

func (p *player) mustBePending(what string, r mpi.Request) {
	if _, done, err := r.Test(); done || err != nil {
		p.fatalf("%s is complete, with the error %v", what, err)
	}
}

func (p *player) mustFindNothing(when string) {
	status, found, err := mpi.Iprobe[byte](p.comm, mpi.AnySource, mpi.AnyTag)
	p.must(err)
	if found {
		p.fatalf("%s, a probe found %+v", when, status)
	}
}

// scene plays the sender's and the receiver's part for each size, with a tag
// for each.
func (p *player) scene(send, receive func(tag, size int)) {
	for tag, size := range p.sizes {
		switch p.role {
		case sender:
			send(tag, size)
		case receiver:
			receive(tag, size)
		}
	}
}
