package launch

import (
	"regexp"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func (o outcome) reports(t *testing.T, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(o.stderr) {
		t.Errorf("stderr does not match %s:\n%s", pattern, o.stderr)
	}
}

func TestSIGQUITPrintsAReportBeforeTheRanksGetIt(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	s := newStage(t, 4)
	all := s.begin(4)
	all[0].do("await 1")
	all[1].do("await 0")
	hear(all[:2], "waiting")
	all[3].do("close")
	all[0].hears("left 3")
	s.signals <- syscall.SIGQUIT
	o := <-s.outcome
	o.fails(t, 131, "SIGQUIT")
	o.reports(t, `^railyard: job \d+: .*, size 4, running for .*
rank 0 \(pid \d+, node n\): .*
  waiting: in Recv, .*
  pending: receive from rank 1, .*
rank 1 .*
  waiting: in Recv, .*
  pending: receive from rank 0, .*
rank 2 \(pid \d+\): has joined, and has no runtime yet
rank 3 \(pid \d+\): has closed its runtime
cycle: .* 0 -> 1 -> 0
SIGQUIT: quit`)
}

func TestARankThatDoesNotAnswerIsNamed(t *testing.T) {
	t.Parallel()
	s := newStage(t, 3)
	all := s.begin(3)
	all[2].do("die")
	s.enter("2.1")
	all[1].do("await -1")
	all[1].hears("died", "waiting")
	s.signals <- syscall.SIGQUIT
	(<-s.outcome).reports(t, `rank 1 \(pid \d+\): did not answer within 2s\nrank 2 \(pid \d+, incarnation 1\): has not joined\n`)
}

func TestARankThatDiesIsNotWaitedForOrReplaced(t *testing.T) {
	s := newStage(t, 2)
	all := s.begin(2)
	all[1].do("await -1")
	all[1].hears("waiting")
	s.signals <- syscall.SIGQUIT
	all[1].do("exit 3")
	o := <-s.outcome
	o.fails(t, 131, "SIGQUIT")
	o.reports(t, "rank 1: exited with code 3\n")
}

func TestATimeoutReportsOnRanksThatNeverJoined(t *testing.T) {
	c := shell(3, "exec sleep 600")
	c.Timeout = 20 * time.Millisecond
	launch(t, c).reports(t, `^railyard: job \d+: sh, size 3, .*\n(rank.* has (not joined|yet to be started)\n)+$`)
}
