package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/binding"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// The descriptors that a rank inherits after the standard three.
const (
	pmiFD = 3 + iota
	ticketFD
	controlFD
)

// spawn starts the ranks and then their replacements, and reports each process and
// the outcome of each order as events. It needs a goroutine of its own, which lasts
// as long as the job: Linux sends the parent-death signal when the thread that forked
// ends. That thread's CPUs change on the way, so it is never unlocked and Go discards it.
func (r *Run) spawn(ctx context.Context) {
	runtime.LockOSThread()
	defer r.hangUps.close()
	cpus := binding.Allowed()
	s := spawner{Run: r, cpus: cpus, env: r.sharedEnv(len(cpus))}
	if r.Bind {
		s.blocks = binding.Plan(cpus, r.plan.Count, os.Getpid())
	}
	for {
		select {
		case order := <-r.wanted:
			rest, f := s.spawnAll(ctx, order)
			m := protocol.Spawned{Failure: f}
			for _, b := range rest {
				m.Unstarted = append(m.Unstarted, b.Rank)
			}
			r.Loop.Do(func() {
				r.spawning--
				r.Report(m)
			})
		case <-r.released:
			r.Loop.Do(func() { r.spawning = 0 })
			return
		}
	}
}

// A spawner holds what is the same for every process of a rank.
type spawner struct {
	*Run
	env    []string
	cpus   []int
	blocks [][]int // each rank's CPUs, or nil if they are not bound
}

// spawnAll returns the processes that it has not started.
func (s *spawner) spawnAll(ctx context.Context, order []protocol.Birth) ([]protocol.Birth, *protocol.Failure) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return order, protocol.Failed(1, err)
	}
	defer null.Close()
	defer reserveDescriptors(null, control.HighFD(s.plan.Count))()
	if s.blocks != nil {
		defer binding.Thread(s.cpus)
	}
	for ; len(order) > 0 && ctx.Err() == nil; order = order[1:] {
		b := order[0]
		if s.blocks != nil {
			binding.Thread(s.blocks[b.Rank-s.plan.First])
		}
		p, err := s.spawnRank(b, int(null.Fd()))
		switch {
		case errors.Is(err, syscall.EMFILE):
			return order, protocol.Failedf("starting rank %d: %w: the launcher needs 4 for each rank, so raise ulimit -n", b.Rank, err)
		case err != nil && !errors.Is(err, errInputLost) && b == protocol.Birth{Rank: s.plan.First}:
			return order, CannotRun(s.Args[0], err)
		case err != nil:
			return order, protocol.Failedf("starting rank %d: %w", b.Rank, err)
		}
		s.Loop.Do(func() { s.born(p) })
	}
	return order, nil
}

// CannotRun returns the failure of a program that could not be executed.
func CannotRun(name string, err error) *protocol.Failure {
	code := protocol.CodeCannotRun
	if errors.Is(err, fs.ErrNotExist) {
		code = protocol.CodeNotFound
	}
	return protocol.Failed(code, fmt.Errorf("cannot run %s: %w", name, err))
}

func (s *spawner) spawnRank(b protocol.Birth, stdin int) (p *process, err error) {
	var w wiring
	defer func() { w.finish(err == nil) }()
	p = &process{Birth: b, late: b.Incarnation > 0, spared: true, outbox: control.NewOutbox(), linger: make(chan time.Duration, 1)}
	fds := [...]int{0: stdin, controlFD: 0}
	var (
		feed  *end
		file  *os.File
		input io.Reader
	)
	if b.Rank == 0 {
		if file, input, err = s.Input.Open(b); err != nil {
			return nil, err
		}
	}
	if file != nil {
		fds[0], err = int(file.Fd()), s.checkFile(file)
	} else if input != nil {
		feed, fds[0] = w.connect(pipeToRank)
	}
	p.stdout, fds[1] = w.connect(pipeFromRank)
	p.stderr, fds[2] = w.connect(pipeFromRank)
	p.pmi, fds[pmiFD] = w.connect(socketPair)
	p.control, fds[controlFD] = w.connect(socketPair)
	fds[ticketFD] = w.filled(s.ticket(b))
	if err := cmp.Or(err, w.err); err != nil {
		return nil, err
	}

	attr := syscall.ProcAttr{Sys: rankAttributes()}
	for _, fd := range fds {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	describe := func(fd int) control.Descriptor {
		inode, statErr := control.Inode(fds[fd])
		err = errors.Join(err, statErr)
		return control.Descriptor{FD: fd, Inode: inode}
	}
	handle := control.Handle{PMI: describe(pmiFD), Ticket: describe(ticketFD), Socket: describe(controlFD)}
	if err != nil {
		return nil, err
	}
	attr.Env = append(slices.Clip(s.env), control.HandleVariable+"="+handle.String(), pmi.RankVariable+"="+strconv.Itoa(b.Rank))
	if len(s.Nodes) > 0 {
		attr.Env = append(attr.Env, settings.Variable(settings.Node)+"="+strings.TrimSpace(s.Nodes[b.Rank*len(s.Nodes)/s.plan.Ranks]))
	}
	s.hangUps.watch(p.control.fd, b.Rank)
	pid, err := syscall.ForkExec(s.Path, s.Args, &attr)
	if err != nil {
		return nil, err
	}
	p.group = s.Guard.Post(b.Rank - s.plan.First).Guard(pid)
	if feed != nil {
		go s.forward(feed, input)
	}
	return p, nil
}

func (r *Run) ticket(b protocol.Birth) []byte {
	ticket := control.Message{Kind: control.Welcome, Rank: b.Rank, Incarnation: b.Incarnation, Number: r.plan.Ranks, Body: r.plan.Secret}.Append(nil)
	if r.Recover == protocol.RecoverReplay {
		ticket = control.Message{Kind: control.Replacing}.Append(ticket)
	}
	if r.plan.Traced {
		ticket = control.Message{Kind: control.Trace}.Append(ticket)
	}
	if !r.plan.OneMachine {
		ticket = control.Message{Kind: control.Spread}.Append(ticket)
	}
	return ticket
}
