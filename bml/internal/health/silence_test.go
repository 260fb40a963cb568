package health

import (
	"testing"
	"time"
)

// probedFor returns a silence whose probes have been unanswered for d.
func probedFor(d time.Duration) *Silence {
	var s Silence
	s.Extend(tick, 0)
	s.Extend(d, 0)
	return &s
}

func TestProbingStartsAfterTheGraceAndGoesOnUntilTheSilenceEnds(t *testing.T) {
	var s Silence
	early := s.Extend(tick, 2*tick)
	onTime := s.Extend(tick, 2*tick)
	later := s.Extend(tick, time.Hour)
	if early || !onTime || !later || s.Unanswered() != tick {
		t.Errorf("probing at each tick: %v, %v, %v; unanswered for %v", early, onTime, later, s.Unanswered())
	}
	s.End()
	probing := s.Extend(tick, 2*tick)
	if probing || s.Unanswered() != 0 {
		t.Errorf("the next silence starts as %+v", s)
	}
}

func TestProbesGrowRarerAsTheSilenceGoesOn(t *testing.T) {
	for unanswered, want := range map[time.Duration]time.Duration{0: MinProbeInterval, 2 * time.Second: 250 * time.Millisecond, time.Minute: MaxProbeInterval} {
		if got := probedFor(unanswered).ProbeInterval(); got != want {
			t.Errorf("after %v the interval is %v, want %v", unanswered, got, want)
		}
	}
}

func TestOnlyARecentAnswerThatCameAfterTheFirstProbeCountsAgainstAPath(t *testing.T) {
	for _, c := range []struct {
		unanswered, sinceAnswer time.Duration
		want                    bool
	}{
		{2 * tick, tick, true},
		{2 * tick, 2 * tick, false},
		{time.Minute, time.Second, true},
		{time.Minute, 2 * time.Second, false},
	} {
		if got := probedFor(c.unanswered).IsOutvotedBy(c.sinceAnswer); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAPathFailsOnlyWhenItIsOutvotedWithoutABreak(t *testing.T) {
	var s Silence
	votes := []bool{true, true, true, false, true, true, true, true}
	for i, outvoted := range votes {
		failed := s.Vote(OutvoteAfter/4, outvoted)
		if failed != (i == len(votes)-1) {
			t.Errorf("after vote %d, failed is %v", i, failed)
		}
	}
}

func TestTheConnectionOfAPathThatIsDownGoesStaleInItsOwnSilence(t *testing.T) {
	s := probedFor(time.Minute)
	s.Restart()
	s.StopProbing()
	early := s.ExtendWhileDown(staleAfter - tick)
	onTime := s.ExtendWhileDown(tick)
	if early || !onTime || s.Unanswered() != 0 {
		t.Errorf("stale early: %v; on time: %v; unanswered for %v", early, onTime, s.Unanswered())
	}
}
