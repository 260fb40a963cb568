package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/settings"
)

const replay = "RAILYARD_RECOVER=replay"

// A member is a rank of a job that replaces ranks. Its card is its name.
type member struct {
	Watcher
	t       *testing.T
	address string
	heard   chan string
}

func newMember(t *testing.T, b Bootstrap, address string) *member {
	t.Cleanup(func() { _ = b.Abort(1, "the test is over") })
	return &member{b.(Watcher), t, address, make(chan string, 64)}
}

func newHub(t *testing.T, l net.Listener, size, tries int) *member {
	s := newRootSource(Job{Size: size, Secret: []byte("open-sesame"), OneMachine: true, Replaces: true}, l.Addr().String())
	s.listener = l
	return newMember(t, openHub(s, tries), s.address)
}

// comes starts a process of the same job, which must get the given name, as in "2.1".
func (m *member) comes(name string) *member {
	m.t.Helper()
	rank, _ := strconv.Atoi(strings.Split(name, ".")[0])
	b, err := Detect(m.t.Context(), envOf(replay+rootEnv(m.address, rank, m.Job().Size)))
	if err != nil {
		m.t.Fatal(err)
	}
	guest := newMember(m.t, b, m.address)
	if guest.String() != name || !b.Job().Replaces || !bytes.Equal(b.Job().Secret, m.Job().Secret) {
		m.t.Fatalf("got %+v, want %s", b.Job(), name)
	}
	return guest
}

func (m *member) String() string { return fmt.Sprintf("%d.%d", m.Job().Rank, m.Job().Incarnation) }

// join reports the cards, and from then on each notice.
func (m *member) join(ctx context.Context) error {
	if err := errors.Join(m.Put(ctx, []byte(m.String())), m.Fence(ctx)); err != nil {
		return err
	}
	ranks := make([]int, m.Job().Size)
	for i := range ranks {
		ranks[i] = i
	}
	cards, err := m.Get(ctx, ranks)
	m.heard <- fmt.Sprintf("cards %s", cards)
	m.Watch(func(n Notice) {
		kind := map[NoticeKind]string{Died: "died", Left: "left", Joined: "joined", Ended: "ended"}[n.Kind]
		m.heard <- fmt.Sprintf("%s %d.%d %s%s", kind, n.Rank, n.Incarnation, n.Reason, n.Card)
	})
	return err
}

func (m *member) joins(want ...string) *member {
	m.t.Helper()
	if err := m.join(m.t.Context()); err != nil {
		m.t.Fatal(err)
	}
	hear([]*member{m}, want...)
	return m
}

func (m *member) leaves() {
	m.t.Helper()
	if err := m.Close(m.t.Context()); err != nil {
		m.t.Error(err)
	}
}

// dies does to a member's sockets what the end of its process would.
func (m *member) dies() {
	switch s := m.Watcher.(*watched).source.(type) {
	case *stay:
		s.conn.Close()
	case *hub:
		s.register.do(func() {
			for _, l := range s.register.lines[1:] {
				l.conn.Close()
			}
			s.register.dismissAll(errEnded, nil)
		})
		s.stop()
	}
}

// hear checks that each member's next reports begin with these texts.
func hear(members []*member, want ...string) {
	for _, m := range members {
		m.t.Helper()
		for _, text := range want {
			select {
			case got := <-m.heard:
				if !strings.HasPrefix(got, text) {
					m.t.Fatalf("%v heard %q, want %q", m, got, text)
				}
			case <-time.After(time.Minute):
				m.t.Fatalf("%v has not heard %q", m, text)
			}
		}
	}
}

func joinAll(t *testing.T, all ...*member) []*member {
	t.Helper()
	if err := errors.Join(each(len(all), func(i int) error { return all[i].join(t.Context()) })...); err != nil {
		t.Fatal(err)
	}
	hear(all, fmt.Sprint("cards ", all))
	return all
}

// three returns a job of three ranks that has passed its fence.
func three(t *testing.T, tries int) []*member {
	t.Helper()
	root := newHub(t, listen(t), 3, tries)
	return joinAll(t, root, root.comes("1.0"), root.comes("2.0"))
}

func TestAGuestThatDiesIsReplacedByTheNextToCome(t *testing.T) {
	all := three(t, 10)
	all[2].dies()
	hear(all[:2], "died 2.0 lost its connection to rank 0")
	all[2] = all[0].comes("2.1").joins("cards [0.0 1.0 2.1]")
	hear(all[:2], "joined 2.1 2.1")
	all[2].leaves()
	hear(all[:2], "left 2.1")
	all[0].leaves()
	hear(all[1:2], "left 0.0")
	all[1].leaves() // with no word of a root that has died
}

func TestANewcomerEndsAProcessThatStillHasItsRank(t *testing.T) {
	all := three(t, 10)
	next := all[0].comes("2.1")
	hear(all[2:], "ended 0.0 rank 2 was started again at 127.0.0.1:")
	_ = all[2].Abort(76, "which no longer counts")
	next.joins("cards [0.0 1.0 2.1]")
	hear(all[:2], "died 2.0 was started again at 127.0.0.1:", "joined 2.1")
}

func TestOfTwoReplacementsTheEarlierHearsOfTheLater(t *testing.T) {
	all := three(t, 10)
	all[1].dies()
	all[2].dies()
	hear(all[:1], "died", "died")
	one, two := all[0].comes("1.1"), all[0].comes("2.1")
	two.joins("cards [0.0 1.0 2.1]", "died 1.0")
	one.joins("cards [0.0 1.1 2.1]")
	hear([]*member{two}, "joined 1.1")
	hear(all[:1], "joined 2.1", "joined 1.1")
}

func TestADeathBeforeTheCardUsesNoIncarnation(t *testing.T) {
	all := three(t, 10)
	all[0].comes("2.1").dies()
	all[0].comes("2.1").joins("cards [0.0 1.0 2.1]")
	hear(all[:2], "died 2.0", "joined 2.1")
}

func TestADeathAtTheFenceIsToldToNobody(t *testing.T) {
	root := newHub(t, listen(t), 3, 0)
	first, fenced := root.comes("1.0"), make(chan error)
	go func() { fenced <- exchange(t.Context(), first) }()
	testRoot{gathering: root.Watcher.(*watched).source.(*hub).gathering}.awaitMissing(2)
	second := root.comes("1.0")
	wantError(t, <-fenced, "takes this process's place")
	second.dies()
	all := joinAll(t, root, root.comes("1.0"), root.comes("2.0"))
	all[2].leaves()
	hear(all[:2], "left 2.0")
}

func TestARankThatDiesEveryTimeEndsTheJob(t *testing.T) {
	all := three(t, 2)
	all[2].dies()
	all[0].comes("2.1").joins().dies()
	all[0].comes("2.2").dies()
	hear(all[:2], "died 2.0", "joined 2.1", "died 2.1", "ended 2.0 rank 2 lost its connection to rank 0; giving up after 2 replacements")
}

func TestNoRankIsReplacedOnceOneHasLeft(t *testing.T) {
	all := three(t, 10)
	all[1].leaves()
	all[2].dies()
	hear(all[:1], "left 1.0", "ended 2.0 rank 2 lost its connection to rank 0; it cannot be replayed: rank 1 had left")
	wantError(t, all[0].Close(t.Context()), "did not run to its end")
	if err := all[0].Close(t.Context()); err != nil {
		t.Errorf("a second Close: %v", err)
	}
}

func TestLeavingWhileARankIsDownEndsTheJob(t *testing.T) {
	for leaver := range 2 {
		all := three(t, 10)
		all[2].dies()
		hear(all[:2], "died 2.0")
		why := fmt.Sprintf("rank %d left before a replacement for rank 2 had joined", leaver)
		wantError(t, all[leaver].Close(t.Context()), why)
		hear([]*member{all[1-leaver]}, fmt.Sprintf("ended %d.0 %s", leaver, why))
	}
}

func TestAnAbortEndsEveryRank(t *testing.T) {
	for _, aborter := range []int{0, 2} {
		all := three(t, 10)
		_ = all[aborter].Abort(7, "bad\ninput")
		hear([]*member{all[1], all[2-aborter]}, fmt.Sprintf("ended %d.0 rank %[1]d aborted with code 7: bad input", aborter))
	}
}

func TestAWatcherMayAbortWhenTheJobEnds(t *testing.T) {
	root := newHub(t, listen(t), 3, 10)
	all, aborted := []*member{root, root.comes("1.0"), root.comes("2.0")}, make(chan error)
	if err := errors.Join(each(3, func(i int) error { return exchange(t.Context(), all[i]) })...); err != nil {
		t.Fatal(err)
	}
	for _, m := range all[:2] {
		m.Watch(func(Notice) { aborted <- m.Abort(76, "told to") })
	}
	_ = all[2].Abort(1, "")
	succeed(t, aborted, aborted)
}

func TestTheDeathOfTheRootEndsEveryGuest(t *testing.T) {
	all := three(t, 10)
	all[0].dies()
	hear(all[1:], "ended 0.0 rank 0 has died")
	wantError(t, all[1].Close(t.Context()), "start again from the checkpoint")
}

// A doorway is a listener whose port outlasts its Close. It counts those who come.
type doorway struct {
	*net.TCPListener
	came chan struct{}
}

func (d doorway) Close() error { return d.SetDeadline(time.Unix(0, 1)) }

func (d doorway) Accept() (net.Conn, error) {
	conn, err := d.TCPListener.Accept()
	select {
	case d.came <- struct{}{}:
	default:
	}
	return conn, err
}

func TestAGuestWaitsOutARootThatIsEnding(t *testing.T) {
	port := listen(t).(*net.TCPListener)
	door := doorway{port, make(chan struct{})}
	old := newHub(t, door, 2, 0)
	joinAll(t, old, old.comes("1.0"))
	guest := start(t.Context(), replay+rootEnv(old.address, 1, 2))
	hear([]*member{old}, "ended 1.0 rank 1 was started again")
	<-door.came
	<-door.came

	// Nor does the old root take the new for its twin.
	_, err := newRootSource(Job{Size: 2, Secret: []byte("open-sesame")}, old.address).reach(t.Context())
	wantError(t, err, "making way")

	_ = old.Abort(76, "")
	_ = port.SetDeadline(time.Time{})
	next := newHub(t, port, 2, 0)
	if err := errors.Join(exchange(t.Context(), next), <-guest); err != nil || bytes.Equal(next.Job().Secret, old.Job().Secret) {
		t.Errorf("got %v, or the old job's secret", err)
	}
}

func TestRanksThatDisagreeOnReplayAreNamed(t *testing.T) {
	ctx := t.Context()
	plain := startRoot(ctx, listen(t), 2)
	for _, done := range []<-chan error{start(ctx, replay+rootEnv(plain.address, 1, 2)), plain.done} {
		wantError(t, <-done, "rank 1 has RAILYARD_RECOVER=replay and rank 0 has not")
	}
	root := newHub(t, listen(t), 2, 10)
	for _, err := range []error{<-start(ctx, rootEnv(root.address, 1, 2)), root.join(ctx)} {
		wantError(t, err, "rank 0 has RAILYARD_RECOVER=replay and rank 1 has not")
	}
}

func TestAMisfitDoesNotDisturbAJobThatRuns(t *testing.T) {
	all, ctx := three(t, 10), t.Context()
	wantError(t, <-start(ctx, rootEnv(all[0].address, 1, 3)), "rank 1 has not")
	wantError(t, <-start(ctx, replay+rootEnv(all[0].address, 7, 8)), "sizes disagree")
	all[1].leaves()
	hear(all[:1], "left 1.0")
}

func TestTheFenceOfAJobThatReplacesFailsForAll(t *testing.T) {
	ended, expire := expiring(t)
	expire()
	for want, fail := range map[string]func(*member){
		"rank 1 timed out, with rank":       func(m *member) { _ = m.join(ended) },
		"rank 1 aborted with code 3: why":   func(m *member) { _ = m.Abort(3, "why") },
		"rank 1 left before the job had st": (*member).leaves,
	} {
		root := newHub(t, listen(t), 3, 10)
		other := root.comes("2.0")
		fail(root.comes("1.0"))
		wantError(t, root.join(t.Context()), want)
		wantError(t, other.join(t.Context()), want)
	}
}

func TestTheRootReadsTheSettingsOfReplayAsTheTableDoes(t *testing.T) {
	alone := rootEnv("127.0.0.1:1", 0, 1) // which listens nowhere
	b, err := Detect(t.Context(), func(name string) (string, bool) {
		if name == recoverVariable {
			return " Re play ", true
		}
		return envOf(alone)(name)
	})
	if err != nil || !b.Job().Replaces {
		t.Fatalf("got %v, %v", b, err)
	}
	newMember(t, b, "").joins("cards [0.0]").leaves()
	_, err = Detect(t.Context(), envOf(replay+" RAILYARD_REPLAY_TRIES=-1"+alone))
	wantError(t, err, "RAILYARD_REPLAY_TRIES", "from 0 to 65536")
	for _, e := range settings.Table() {
		if e.Variable() == triesVariable && (e.Default != strconv.Itoa(defaultTries) || e.Max != maxTries) {
			t.Errorf("the table has %+v", e)
		}
	}
}
