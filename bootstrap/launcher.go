package bootstrap

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"go.uber.org/atomic"
	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/sched"
)

// launcherTimeout bounds each write to a launcher, which may be stopped, and
// the wait for its answer to an abort.
const launcherTimeout = 5 * time.Second

// maxTicket is the most that a pipe is sure to hand over in one piece.
const maxTicket = 512

func joinLauncher(ctx context.Context, e environment) (Bootstrap, error) {
	handle, err := control.ParseHandle(e.get(control.HandleVariable))
	if err != nil {
		return nil, err
	}
	if !handle.Ticket.Held() || !handle.Socket.Held() {
		return nil, fmt.Errorf("the descriptors of railyard run are gone: either a wrapper closed them, or %w", errTaken)
	}
	if fd, err := strconv.Atoi(e.get(pmi.FDVariable)); err == nil && !(control.Descriptor{FD: fd, Inode: handle.PMI.Inode}).Held() {
		return joinPMI(ctx, e) // railyard run started another launcher, which started us
	}
	job, traced, err := readTicket(handle.Ticket.FD)
	if err != nil {
		return nil, err
	}
	if spare, err := claimPMI(e); err == nil {
		spare.Close() // so that no child can join by it
	}
	socket, err := pollable(raise(handle.Socket.FD, control.HighFD(job.Size)), "launcher's socket")
	if err != nil {
		return nil, err
	}
	w := newWatched(job, sched.Host())
	s := &launcherSource{
		socket: socket, job: job, notices: &w.notices, traced: traced,
		settled: make(chan struct{}), deaf: make(chan struct{}),
	}
	w.source = s
	w.job.Launcher = s
	go s.listen()
	return w, nil
}

// raise moves a descriptor to a high number if it can, and keeps it from child
// processes. Linux releases a dying process's descriptors from the highest down,
// so the launcher's socket then hangs up before any peer's. That is how the first
// rank to fail is told from those that exit because of it.
func raise(fd, least int) int {
	high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, least)
	if err != nil {
		unix.CloseOnExec(fd)
		return fd
	}
	unix.Close(fd)
	return high
}

func readTicket(fd int) (job Job, traced bool, err error) {
	if err := claim(fd); err != nil {
		return Job{}, false, err
	}
	pipe := os.NewFile(uintptr(fd), "launcher's ticket")
	defer pipe.Close()
	ticket := make([]byte, maxTicket)
	n, err := pipe.Read(ticket)
	if err != nil {
		return Job{}, false, errTaken
	}
	r := bytes.NewReader(ticket[:n])
	m, err := control.Read(r)
	if err != nil || m.Kind != control.Welcome || m.Rank >= m.Number || m.Number > MaxRanks || len(m.Body) == 0 {
		return Job{}, false, errors.New("the ticket from railyard run is malformed")
	}
	job = Job{Rank: m.Rank, Size: m.Number, Incarnation: m.Incarnation, Secret: m.Body, OneMachine: true, Supervised: true}
	for m, err := control.Read(r); err == nil; m, err = control.Read(r) {
		switch m.Kind {
		case control.Replacing:
			job.Replaces = true
		case control.Trace:
			traced = true
		case control.Spread:
			job.OneMachine = false
		}
	}
	return job, traced, nil
}

// A launcherSource talks to railyard run. It is also the job's control.Launcher.
type launcherSource struct {
	socket  *os.File
	job     Job
	notices *notices
	traced  bool // the launcher wants a timeline

	settled chan struct{} // closed once cards or failure is set
	cards   [][]byte
	failure error
	deaf    chan struct{} // closed when listen returns

	// These answer the launcher's questions, once there is a runtime.
	dump, pulse atomic.Pointer[func() []byte]
}

// listen reads until the socket closes or an abort is answered.
func (s *launcherSource) listen() {
	defer close(s.deaf)
	r := bufio.NewReader(s.socket)
	s.cards, s.failure = readCards(s.job.Size, r)
	if errors.Is(s.failure, io.EOF) {
		s.failure = errors.New("railyard run has gone")
	}
	close(s.settled)
	for !errors.Is(s.failure, errEnded) {
		m, err := control.Read(r)
		if err != nil || m.Kind == control.Abort {
			return
		}
		// The next question of each kind comes only after the answer.
		switch m.Kind {
		case control.Question:
			go s.answer(control.Answer, s.dump.Load())
		case control.Pulse:
			go s.answer(control.Pulse, s.pulse.Load())
		}
		s.notices.hear(s.job, m)
	}
}

func (s *launcherSource) answer(kind control.Kind, body *func() []byte) {
	m := control.Message{Kind: kind}
	if body != nil {
		m.Body = (*body)()
	}
	_ = s.send(m) // the launcher waits only so long
}

func (s *launcherSource) send(m control.Message) error {
	_ = s.socket.SetWriteDeadline(time.Now().Add(launcherTimeout))
	if _, err := s.socket.Write(m.Append(nil)); err != nil {
		return fmt.Errorf("writing to railyard run: %w", err)
	}
	return nil
}

func (s *launcherSource) exchange(ctx context.Context, card []byte) error {
	if err := s.send(control.Message{Kind: control.Card, Body: card}); err != nil {
		return err
	}
	select {
	case <-s.settled:
		return s.failure
	case <-ctx.Done():
		return fmt.Errorf("waiting for the other ranks: %w", ctx.Err())
	}
}

func (s *launcherSource) card(_ context.Context, rank int) ([]byte, error) { return s.cards[rank], nil }

// abort waits for the launcher's answer. Until then this rank lives, so no other
// can fail because of it and be taken for the first to fail.
func (s *launcherSource) abort(code int, reason string) error {
	defer s.hangUp()
	if err := s.send(control.Message{Kind: control.Abort, Number: code, Body: []byte(control.Reason(reason))}); err != nil {
		return err
	}
	_ = s.socket.SetReadDeadline(time.Now().Add(launcherTimeout))
	<-s.deaf
	return nil
}

func (s *launcherSource) leave(context.Context) error {
	defer s.hangUp()
	return s.send(control.Message{Kind: control.Left})
}

func (s *launcherSource) hangUp() {
	s.socket.Close()
	<-s.deaf
}

func (s *launcherSource) Tracer() func(batch []byte) {
	if !s.traced {
		return nil
	}
	return func(batch []byte) {
		// No deadline, since half a batch would garble all that follows. A launcher that
		// has gone fails the write.
		_ = s.socket.SetWriteDeadline(time.Time{})
		_, _ = s.socket.Write(control.Message{Kind: control.Trace, Body: batch}.Append(nil))
	}
}

func (s *launcherSource) OnQuestion(dump func() []byte) { s.dump.Store(&dump) }

func (s *launcherSource) OnPulse(pulse func() []byte) { s.pulse.Store(&pulse) }

func (s *launcherSource) Saving(on bool) {
	m := control.Message{Kind: control.Saving}
	if on {
		m.Number = os.Getpid()
	}
	_ = s.send(m) // a launcher that has gone sends no signal
}

func (s *launcherSource) Futile(is bool) {
	m := control.Message{Kind: control.Futile}
	if is {
		m.Number = 1
	}
	_ = s.send(m) // a launcher that has gone starts nothing
}

func (s *launcherSource) Erred(reason string) {
	_ = s.send(control.Message{Kind: control.Erred, Body: []byte(control.Reason(reason))}) // the rank has printed it too
}

func (s *launcherSource) GivenUp(rank int, incarnation uint32, reason string) {
	m := control.Message{Kind: control.GivenUp, Rank: rank, Incarnation: incarnation, Body: []byte(control.Reason(reason))}
	_ = s.send(m) // a launcher that has gone has taken its ranks with it
}
