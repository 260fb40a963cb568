package health

import (
	"testing"
	"time"
)

const tick = 25 * time.Millisecond

func TestAFrameIsEchoedForTwoPeriodsAndIsAnAnswerOnlyWithAnEcho(t *testing.T) {
	for _, echo := range []bool{false, true} {
		var e Evidence
		if e.Echo() || e.EverHeard() {
			t.Fatal("a new path has been heard")
		}
		e.Record(echo)
		if !e.Echo() || !e.EverHeard() || e.Heard() || e.AnsweredSinceTick() != echo {
			t.Errorf("echo %v, before the tick: %+v", echo, e)
		}
		e.Tick(tick)
		if !e.Echo() || !e.Heard() || e.Answered() != echo || e.AnsweredSinceTick() {
			t.Errorf("echo %v, after one tick: %+v", echo, e)
		}
		e.Tick(2 * tick)
		if e.Echo() || e.Heard() || e.Answered() || !e.EverHeard() {
			t.Errorf("echo %v, after two ticks: %+v", echo, e)
		}
	}
}

func TestAnAnswerIsDatedByTheTickThatFollowsIt(t *testing.T) {
	var e Evidence
	if e.AnsweredWithin(time.Second, 0) {
		t.Error("a new path has answered")
	}
	e.Record(true)
	if !e.AnsweredWithin(0, time.Minute) {
		t.Error("an answer does not count before the tick")
	}
	e.Tick(time.Minute)
	e.Record(false)
	e.Tick(time.Minute + tick)
	if now := time.Minute + time.Second; !e.AnsweredWithin(time.Second, now) || e.AnsweredWithin(time.Second, now+1) {
		t.Errorf("the answer is %v old after a second", e.SinceAnswer(now))
	}
}

func TestAFailureDiscardsTheEvidenceButNotThatThePathWasEverHeard(t *testing.T) {
	var e Evidence
	e.Record(true)
	e.Discard()
	e.Tick(tick)
	if e.Echo() || e.Answered() || !e.EverHeard() {
		t.Errorf("got %+v", e)
	}
}
