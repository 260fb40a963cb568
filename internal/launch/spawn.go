package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	"github.com/railyard-mpi/railyard/internal/settings"
)

// The descriptors that a rank inherits after the standard three.
const (
	pmiFD = 3 + iota
	ticketFD
	controlFD
)

// cpusVariable tells a bound rank, which sees only its own CPUs, how many the
// job has.
const cpusVariable = "RAILYARD_LAUNCHER_CPUS"

// A birth says which of a rank's processes is meant.
type birth struct {
	number      int
	incarnation uint32
	// tries counts the earlier ones, also those that were given the same incarnation.
	tries int
}

// A rank is one process of the job.
type rank struct {
	birth
	group *group

	pmi, control, stdout, stderr *end
	outbox                       *control.Outbox
	// linger tells the rank's goroutine how long its children may outlive it.
	linger chan time.Duration

	// The rest belongs to the job's loop.
	left, exited bool
	// late is true while it is a replacement that has missed the fence and has not
	// been given the cards. It is told nothing until then.
	late bool
	// saving is the id of its process that answers SIGTERM by saving a checkpoint, or 0.
	// asked is true once it has been sent that, and stopped is its exit code once it has stopped.
	saving, stopped int
	asked           bool
	// opened is true once it has answered SIGTERM so.
	opened bool
	// futile is true while it holds that starting the job again would be of no use.
	futile bool
	// questioned is true while it owes an answer to an inquiry.
	questioned bool
	// vitals is what its pulses have shown.
	vitals vitals
	// spared is true while the launcher has done nothing to end the rank.
	spared bool
	// failure is how it failed by itself, if it has.
	failure *Failure
	// erred is the error that its program has returned, and givenUp why another rank has had it
	// killed. Each is "" if there is none.
	erred, givenUp string
	// struck is true if that was by a signal which no peer's failure can cause.
	struck bool
	// epilogue says what follows a failure that the job outlives.
	epilogue string
}

// spawn starts the ranks and then their replacements, and reports each process and
// the outcome of each order as events. It needs a goroutine of its own, which lasts
// as long as the job: Linux sends the parent-death signal when the thread that forked
// ends. That thread's CPUs change on the way, so it is never unlocked and Go discards it.
func (j *job) spawn(ctx context.Context) {
	runtime.LockOSThread()
	cpus := binding.Allowed()
	s := spawner{job: j, cpus: cpus, env: j.sharedEnv(len(cpus))}
	if j.Bind {
		s.blocks = binding.Plan(cpus, j.Ranks, os.Getpid())
	}
	order := make([]birth, j.Ranks)
	for number := range order {
		order[number].number = number
	}
	for {
		f := s.spawnAll(ctx, order)
		j.tell(func() { j.spawned(f) })
		select {
		case next := <-j.wanted:
			order = []birth{next}
		case <-j.done:
			return
		}
	}
}

// A spawner holds what is the same for every process of a rank.
type spawner struct {
	job    *job
	env    []string
	cpus   []int
	blocks [][]int // each rank's CPUs, or nil if they are not bound
}

func (s *spawner) spawnAll(ctx context.Context, order []birth) *Failure {
	j := s.job
	null, err := os.Open(os.DevNull)
	if err != nil {
		return failed(1, err)
	}
	defer null.Close()
	defer reserveDescriptors(null, control.HighFD(j.Ranks))()
	if s.blocks != nil {
		defer binding.Thread(s.cpus)
	}
	for _, b := range order {
		if ctx.Err() != nil {
			break
		}
		if s.blocks != nil {
			binding.Thread(s.blocks[b.number])
		}
		r, err := j.spawnRank(b, s.env, int(null.Fd()))
		switch {
		case errors.Is(err, syscall.EMFILE):
			return failed(1, fmt.Errorf("starting rank %d: %w: the launcher needs 4 for each rank, so raise ulimit -n", b.number, err))
		case err != nil && b == birth{}:
			return cannotRun(j.program.name, err)
		case err != nil:
			return failed(1, fmt.Errorf("starting rank %d: %w", b.number, err))
		}
		j.tell(func() { j.started(r) })
	}
	return nil
}

func (j *job) spawnRank(b birth, env []string, stdin int) (r *rank, err error) {
	var w wiring
	defer func() { w.finish(err == nil) }()
	number := b.number
	r = &rank{birth: b, late: b.incarnation > 0, spared: true, outbox: control.NewOutbox(), linger: make(chan time.Duration, 1)}
	fds := [...]int{0: stdin, controlFD: 0}
	var (
		feed  *end
		file  *os.File
		input io.Reader
	)
	if number == 0 {
		if file, input, err = j.input.rewind(); err != nil {
			return nil, err
		}
	}
	if file != nil {
		fds[0] = int(file.Fd())
	} else if input != nil {
		feed, fds[0] = w.connect(pipeToRank)
	}
	r.stdout, fds[1] = w.connect(pipeFromRank)
	r.stderr, fds[2] = w.connect(pipeFromRank)
	r.pmi, fds[pmiFD] = w.connect(socketPair)
	r.control, fds[controlFD] = w.connect(socketPair)
	fds[ticketFD] = w.filled(j.ticket(b))
	if w.err != nil {
		return nil, w.err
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
	attr.Env = append(slices.Clip(env), control.HandleVariable+"="+handle.String(), pmi.RankVariable+"="+strconv.Itoa(number))
	if len(j.Nodes) > 0 {
		attr.Env = append(attr.Env, settings.Variable(settings.Node)+"="+strings.TrimSpace(j.Nodes[number*len(j.Nodes)/j.Ranks]))
	}
	j.hangUps.watch(r.control.fd, number)
	pid, err := syscall.ForkExec(j.program.path, append([]string{j.program.name}, j.Args...), &attr)
	if err != nil {
		return nil, err
	}
	r.group = guardGroup(pid, j.guard.post(number))
	if feed != nil {
		go forwardInput(feed, input)
	}
	return r, nil
}

func (j *job) ticket(b birth) []byte {
	ticket := control.Message{Kind: control.Welcome, Rank: b.number, Incarnation: b.incarnation, Number: j.Ranks, Body: j.secret}.Append(nil)
	if j.Recover == RecoverReplay {
		ticket = control.Message{Kind: control.Replacing}.Append(ticket)
	}
	if j.timeline != nil {
		ticket = control.Message{Kind: control.Trace}.Append(ticket)
	}
	return ticket
}

// sharedEnv returns the variables that all ranks get, each once.
func (j *job) sharedEnv(cpus int) []string {
	env := slices.DeleteFunc(slices.Clone(j.Env), func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		return ofAnotherJob(name) || name == settings.Variable(settings.Node) && len(j.Nodes) > 0
	})
	env = append(env, j.LauncherEnv...)
	env = append(env,
		settings.Variable(settings.Recover)+"="+string(j.Recover),
		pmi.FDVariable+"="+strconv.Itoa(pmiFD),
		pmi.SizeVariable+"="+strconv.Itoa(j.Ranks),
		control.PIDVariable+"="+strconv.Itoa(os.Getpid()),
		control.BeganVariable+"="+strconv.FormatInt(j.launched.UnixNano(), 10),
		control.RestartsVariable+"="+strconv.Itoa(j.restarts),
		cpusVariable+"="+strconv.Itoa(cpus))
	// The last value of a name is the one that is meant, but the first is found.
	seen := make(map[string]bool, len(env))
	slices.Reverse(env)
	env = slices.DeleteFunc(env, func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		defer func() { seen[name] = true }()
		return seen[name]
	})
	slices.Reverse(env)
	return env
}

// ofAnotherJob reports whether a variable would make a rank join the job of which
// the launcher itself is a part.
func ofAnotherJob(name string) bool {
	for _, key := range []string{settings.Rank, settings.Size, settings.Root, settings.Secret, settings.SecretFile} {
		if name == settings.Variable(key) {
			return true
		}
	}
	return strings.HasPrefix(name, "PMI_") || strings.HasPrefix(name, "PMIX_") || strings.HasPrefix(name, "RAILYARD_LAUNCHER_")
}
