package launch

import (
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"
)

const killed = "was killed by signal 9 (SIGKILL)"

func TestADeadRankIsReplacedWhileTheOthersRunOn(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	s := newStage(t, 3)
	all := s.begin(3)
	all[2].do("die")
	hear(all[:2], "died 2.0 "+killed)
	all[2] = s.enter("2.1")[0]
	all[2].do("join")
	all[2].hears("cards [0.0 1.0 2.1]")
	hear(all[:2], "joined 2.1 2.1")

	all[2].do("exit 3")
	all[2] = s.enter("2.2")[0]
	all[2].do("join")
	all[2].hears("cards [0.0 1.0 2.2]")
	all[2].do("close", "exit 0")
	hear(all[:2], "died 2.1 exited with code 3", "joined 2.2 2.2", "left 2.2")

	o := s.finish(all[:2]...)
	o.prints(t)
	o.complains(t, "railyard: rank 2 "+killed+"; replacing it (1 of 10)\n")
	o.complains(t, "railyard: rank 2 exited with code 3; replacing it (2 of 10)\n")
}

func TestAReplacementHasTheNodeTheCPUsAndTheInput(t *testing.T) {
	s := newStage(t, 2, func(c *Config) { c.Nodes, c.Bind, c.Stdin = []string{"a", "b"}, true, strings.NewReader("hello") })
	all := s.cast(2)
	for _, p := range all {
		p.do("describe", "die")
		want := p.says()
		all[p.rank] = s.enter(p.String())[0]
		all[p.rank].do("describe")
		if got := all[p.rank].says(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	s.finish(all...).prints(t)
}

func TestOfTwoReplacementsTheEarlierHearsOfTheLater(t *testing.T) {
	s := newStage(t, 3)
	all := s.begin(3)
	tell(all[1:], "die")
	all[0].hears("died", "died")
	copy(all[1:], s.enter("1.1", "2.1"))
	all[2].do("join")
	all[2].hears("cards [0.0 1.0 2.1]", "died 1.0 "+killed)
	all[1].do("join")
	all[1].hears("cards [0.0 1.1 2.1]")
	all[2].hears("joined 1.1")
	all[0].hears("joined 2.1", "joined 1.1")
	all[0].do("close", "exit 0")
	hear(all[1:], "left 0.0")
	s.finish(all[1:]...).prints(t)
}

func TestADeathBeforeTheCardUsesATryButNoIncarnation(t *testing.T) {
	s := newStage(t, 2)
	all := s.begin(2)
	all[1].do("die")
	s.enter("1.1")[0].do("die")
	all[1] = s.enter("1.1")[0]
	all[1].do("join")
	all[1].hears("cards [0.0 1.1]")
	all[0].hears("died 1.0", "joined 1.1")
	o := s.finish(all...)
	o.prints(t)
	o.complains(t, "replacing it (2 of 10)")
}

func TestADeathAtTheFenceIsToldToNobody(t *testing.T) {
	s := newStage(t, 3)
	all := s.cast(3)
	all[0].do("join")
	all[1].do("publish", "die")
	all[1] = s.enter("1.0")[0]
	tell(all[1:], "join")
	hear(all, "cards [0.0 1.0 2.0]")
	all[2].do("close", "exit 0")
	hear(all[:2], "left 2.0")
	s.finish(all[:2]...).prints(t)
}

func TestARankThatDiesEveryTimeEndsTheJobForGood(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	c := shell(2, `[ $PMI_RANK = 1 ] && exit 3; exec sleep 600`)
	c.Recover, c.ReplayTries, c.Restarts = RecoverReplay, 3, 5
	o := launch(t, c)
	o.fails(t, 3, "rank 1 exited with code 3; giving up after 3 replacements")
	if strings.Count(o.stderr, "\n") != 3 || strings.Count(o.stderr, "replacing it") != 3 {
		t.Errorf("stderr: %s", o.stderr)
	}
}

func TestWhatReplayCannotMendStartsTheJobAgain(t *testing.T) {
	const cannot = "; it cannot be replayed: "
	replaceRank1 := func(s *stage, all []*puppet) *puppet {
		all[1].do("die")
		all[0].hears("died 1.0")
		return s.enter("1.1")[0]
	}
	for want, story := range map[string]func(*stage, []*puppet){
		"rank 1 " + killed + cannot + "a window was used": func(s *stage, all []*puppet) {
			replaceRank1(s, all)
			all[0].do("abort 76 a window was used")
		},
		"rank 1 " + killed + cannot + "its records are lost": func(s *stage, all []*puppet) {
			replaceRank1(s, all).do("abort 76 its records are lost")
		},
		"rank 0 found that the job cannot be replayed: rank 1 is silent": func(_ *stage, all []*puppet) {
			all[0].do("abort 76 rank 1 is silent")
		},
		"rank 1 aborted with code 7: bad input": func(_ *stage, all []*puppet) { all[1].do("abort 7 bad input") },
		"rank 1 " + killed + cannot + "rank 0 had left": func(_ *stage, all []*puppet) {
			all[0].do("close", "exit 0")
			all[1].hears("left 0.0")
			all[1].do("die")
		},
		"rank 1 exited with code 5" + cannot + "rank 1 had left": func(_ *stage, all []*puppet) { all[1].do("close", "exit 5") },
		"rank 1 " + killed + cannot + "rank 0 left before its replacement had joined": func(s *stage, all []*puppet) {
			replaceRank1(s, all)
			all[0].do("close")
		},
		"rank 1 " + killed + cannot + "rank 0 had exited without calling Close": func(_ *stage, all []*puppet) {
			all[0].do("exit 0")
			all[1].hears("died 0.0 exited without calling Close")
			all[1].do("die")
		},
		"rank 1 " + killed + cannot + "rank 1 exited without calling Close before its replacement had joined": func(s *stage, all []*puppet) {
			replaceRank1(s, all).do("exit 0")
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newStage(t, 2)
			story(s, s.begin(2))
			o := s.finish(s.begin(2)...)
			o.prints(t)
			o.complains(t, "railyard: "+want+"; starting the job again (1 of 1)\n")
		})
	}
}

func TestAJobThatKnowsNoReplacementsIsOnlyStartedAgain(t *testing.T) {
	for why, c := range map[string]Config{
		"the job has no other rank":                      shell(1, "exit 3"),
		"the ranks use PMI, which knows no replacements": overPMI(playing(2, "deserter", "3")),
	} {
		c.Recover, c.ReplayTries, c.Restarts = RecoverReplay, 10, 1
		launch(t, c).fails(t, 3, "exited with code 3; it cannot be replayed: "+why+"; giving up after 1 restarts")
	}
}

func TestAReplacementIsAskedToStopOnceItCanSave(t *testing.T) {
	s := newStage(t, 2)
	all := s.cast(2)
	tell(all, "saving", "join") // The launcher hears these in order.
	hear(all, "cards")
	s.signals <- syscall.SIGTERM
	hear(all, "terminated")
	all[1].do("die")
	all[1] = s.enter("1.1")[0]
	all[1].do("join")
	all[1].hears("cards")
	all[1].do("saving")
	all[1].hears("terminated")
	tell(all, "close", "exit 75")
	(<-s.outcome).fails(t, 75, "stopped at a checkpoint")
}

func TestARankThatWasGivenUpIsBlamedBeforeOneThatFailsOfIt(t *testing.T) {
	for range 20 {
		s := newStage(t, 2, func(c *Config) { c.Recover, c.Restarts = RecoverNone, 0 })
		all := s.begin(2)
		all[0].do("dismiss 1 it was silent", "abort 3 a peer has failed")
		(<-s.outcome).fails(t, 1, "rank 1 was ended, since it was silent")
	}
}
