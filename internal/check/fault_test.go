package check

import (
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// slowMemory notes the Gets that it is given, and completes none.
type slowMemory struct {
	btl.Memory
	lengths []int
}

func (m *slowMemory) Get(_ int, buf []byte, _ btl.Key, _ int64, _ btl.Token) error {
	m.lengths = append(m.lengths, len(buf))
	return nil
}

type notingSink struct {
	btl.Sink
	failures int
	failed   []btl.Token
}

func (s *notingSink) Fail(int, error) { s.failures++ }

func (s *notingSink) Done(token btl.Token, err error) {
	if errors.Is(err, errInjected) {
		s.failed = append(s.failed, token)
	}
}

func TestAMessageThatIsReadInManyGetsAtOnceIsCutInItsMiddle(t *testing.T) {
	inner, stack := new(slowMemory), new(notingSink)
	g := &gate{memory: inner, sink: stack, pause: new(pause)}
	g.fault.arm(2000)
	for token := range btl.Token(4) {
		if err := g.Memory().Get(1, make([]byte, 1000), btl.Key{}, 0, token); err != nil {
			t.Fatal(err)
		}
	}
	if want := []int{1000, 500, 250}; !slices.Equal(inner.lengths, want) || stack.failures != 0 {
		t.Fatalf("the module was asked for %v, want %v; %d failures were reported", inner.lengths, want, stack.failures)
	}

	module := &gateSink{Sink: stack, g: g}
	module.Done(headToken, nil)
	if stack.failures != 1 || stack.failed != nil {
		t.Fatalf("with the rest still lent, there were %d failures, and %v were handed back", stack.failures, stack.failed)
	}
	module.Done(restToken, nil)
	if want := []btl.Token{1, 2, 3}; !slices.Equal(stack.failed, want) {
		t.Errorf("the Gets %v failed, want %v", stack.failed, want)
	}
}

func TestAGetThatAStandbyIsOnlyAskedForDoesNotEndThePause(t *testing.T) {
	standby := &gate{access: full, memory: new(slowMemory), pause: new(pause)}
	standby.pause.begin()
	if err := standby.Memory().Get(0, make([]byte, 1000), btl.Key{}, 0, 1); err != nil || !standby.pause.timing.Load() {
		t.Errorf("the error is %v, or the pause has ended with no data", err)
	}
}

func TestARailThatIsShutIsGivenNoMemory(t *testing.T) {
	g := &gate{access: shut, memory: new(slowMemory)} // whose Register would panic
	if _, err := g.Memory().Register(make([]byte, 1), btl.Readable); !errors.Is(err, errShut) {
		t.Errorf("got %v", err)
	}
}
