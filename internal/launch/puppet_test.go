package launch

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/binding"
	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/pml"
)

// obey is the role of a rank that calls the test, does what it is told, and
// reports all that it hears. Its card is its rank and incarnation.
func obey(int) {
	ctx := context.Background()
	b, err := bootstrap.Detect(ctx, nil)
	must(err)
	test, err := net.Dial("tcp", os.Args[1])
	must(err)
	job := b.Job()
	fmt.Fprintln(test, job.Rank, job.Incarnation, job.Replaces)
	for orders := bufio.NewScanner(test); orders.Scan(); {
		verb, rest, _ := strings.Cut(orders.Text(), " ")
		word, rest, _ := strings.Cut(rest, " ")
		code, _ := strconv.Atoi(word)
		switch verb {
		case "join":
			go joinAndReport(b, test)
		case "publish": // and wait for nobody
			gone, cancel := context.WithCancel(ctx)
			cancel()
			must(b.Put(ctx, []byte("stale")))
			_ = b.Fence(gone)
		case "describe":
			input, _ := io.ReadAll(os.Stdin)
			fmt.Fprintf(test, "%s %v input=%s\n", os.Getenv("RAILYARD_NODE"), binding.Allowed(), input)
		case "saving":
			stops := make(chan os.Signal, 1)
			signal.Notify(stops, syscall.SIGTERM)
			b.Job().Launcher.Saving(true)
			go func() { fmt.Fprintln(test, <-stops) }()
		case "await":
			b.Job().Launcher.OnQuestion(func() []byte { return awaiting(code) })
			fmt.Fprintln(test, "waiting")
		case "dismiss":
			b.Job().Launcher.GivenUp(code, 0, rest)
		case "close":
			leave(b)
		case "abort":
			must(b.Abort(code, rest))
			syscall.Exit(code)
		case "exit":
			syscall.Exit(code)
		case "die":
			must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}
	}
}

// awaiting returns the answer of a rank that waits for a peer. With none, it hangs.
func awaiting(peer int) []byte {
	if peer < 0 {
		time.Sleep(time.Hour)
	}
	receive := pml.Pending{Op: "receive", Comm: "world", Peer: peer, WorldRank: peer, Waited: time.Hour, Unmatched: true}
	wait := pml.Wait{Call: "Recv", Peers: []int{peer}, Waited: time.Hour}
	return status.Encode(pml.Snapshot{Waits: []pml.Wait{wait}, Pending: []pml.Pending{receive}}, "n")
}

func joinAndReport(b bootstrap.Bootstrap, test io.Writer) {
	ctx, job := context.Background(), b.Job()
	must(b.Put(ctx, fmt.Appendf(nil, "%d.%d", job.Rank, job.Incarnation)))
	must(b.Fence(ctx))
	ranks := make([]int, job.Size)
	for i := range ranks {
		ranks[i] = i
	}
	cards, err := b.Get(ctx, ranks)
	must(err)
	fmt.Fprintf(test, "cards %s\n", cards)
	b.(bootstrap.Watcher).Watch(func(n bootstrap.Notice) {
		kind := map[bootstrap.NoticeKind]string{bootstrap.Died: "died", bootstrap.Left: "left", bootstrap.Joined: "joined"}[n.Kind]
		fmt.Fprintln(test, strings.TrimSpace(fmt.Sprintf("%s %d.%d %s%s", kind, n.Rank, n.Incarnation, n.Reason, n.Card)))
	})
}

// A stage runs a job of puppets.
type stage struct {
	t       *testing.T
	door    *net.TCPListener
	signals chan os.Signal
	outcome chan outcome

	replaces bool
}

// A puppet is the test's end of a rank that obeys.
type puppet struct {
	t           *testing.T
	conn        net.Conn
	lines       *bufio.Scanner
	rank        int
	incarnation uint32
}

// newStage starts a job under RecoverReplay, with one restart.
func newStage(t *testing.T, ranks int, changes ...func(*Config)) *stage {
	t.Helper()
	door, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { door.Close() })
	s := &stage{t: t, door: door, signals: make(chan os.Signal), outcome: make(chan outcome, 1)}
	c := playing(ranks, "obey", door.Addr().String())
	c.Recover, c.ReplayTries, c.Restarts, c.Signals = RecoverReplay, 10, 1, s.signals
	for _, change := range changes {
		change(&c)
	}
	s.replaces = c.Recover == RecoverReplay
	go func() { s.outcome <- launch(t, c) }()
	return s
}

// enter waits for the next processes, which must be these, as in "2.1", in any order.
func (s *stage) enter(names ...string) []*puppet {
	s.t.Helper()
	came := make(map[string]*puppet)
	for range names {
		_ = s.door.SetDeadline(time.Now().Add(time.Minute))
		conn, err := s.door.Accept()
		if err != nil {
			s.t.Fatalf("waiting for %v: %v", names, err)
		}
		s.t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		p := &puppet{t: s.t, conn: conn, lines: bufio.NewScanner(conn)}
		if _, err := fmt.Sscanf(p.says(), "%d %d "+strconv.FormatBool(s.replaces), &p.rank, &p.incarnation); err != nil {
			s.t.Fatal(err)
		}
		came[p.String()] = p
	}
	puppets := make([]*puppet, len(names))
	for i, name := range names {
		puppets[i] = came[name]
		if puppets[i] == nil {
			s.t.Fatalf("got %v, want %v", came, names)
		}
	}
	return puppets
}

// cast waits for the first process of each rank.
func (s *stage) cast(ranks int) []*puppet {
	s.t.Helper()
	names := make([]string, ranks)
	for rank := range names {
		names[rank] = fmt.Sprint(rank, ".0")
	}
	return s.enter(names...)
}

// begin takes the first process of each rank through the fence.
func (s *stage) begin(ranks int) []*puppet {
	s.t.Helper()
	all := s.cast(ranks)
	tell(all, "join")
	hear(all, fmt.Sprint("cards ", all))
	return all
}

// finish has the puppets succeed, and waits for the end of the job.
func (s *stage) finish(all ...*puppet) outcome {
	tell(all, "close", "exit 0")
	return <-s.outcome
}

func (p *puppet) String() string { return fmt.Sprintf("%d.%d", p.rank, p.incarnation) }

func (p *puppet) do(orders ...string) { fmt.Fprintln(p.conn, strings.Join(orders, "\n")) }

func (p *puppet) says() string {
	p.t.Helper()
	if !p.lines.Scan() {
		p.t.Fatalf("%v has gone: %v", p, p.lines.Err())
	}
	return p.lines.Text()
}

// hears checks that the next reports begin with these texts.
func (p *puppet) hears(want ...string) {
	p.t.Helper()
	for _, text := range want {
		if got := p.says(); !strings.HasPrefix(got, text) {
			p.t.Fatalf("%v heard %q, want %q", p, got, text)
		}
	}
}

func tell(puppets []*puppet, orders ...string) {
	for _, p := range puppets {
		p.do(orders...)
	}
}

func hear(puppets []*puppet, want ...string) {
	puppets[0].t.Helper()
	for _, p := range puppets {
		p.hears(want...)
	}
}
