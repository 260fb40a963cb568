package bml

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// An idleModule can be opened and closed, and no more.
type idleModule struct {
	btl.Module
	confidential, closed bool
}

func (m *idleModule) Info() btl.Info {
	return btl.Info{MaxPayload: btl.MinPayloadLimit, Polled: true, Confidential: m.confidential}
}
func (m *idleModule) Card() []byte       { return nil }
func (m *idleModule) Memory() btl.Memory { return nil }
func (m *idleModule) Start(btl.Sink)     {}
func (m *idleModule) Close() error       { m.closed = true; return nil }

// An idleOwner is never called.
type idleOwner struct{ Owner }

func (idleOwner) WrapSink(sink btl.Sink, _ []*Path) btl.Sink { return sink }

func opening(name string, err error, modules ...btl.Module) Use {
	return Use{Transport: btl.Transport{Name: name, Open: func(context.Context, *btl.Config) ([]btl.Module, error) { return modules, err }}}
}

func TestTLSLeavesOutATransportWithAnyRailThatCanBeRead(t *testing.T) {
	safe, sibling, readable := &idleModule{confidential: true}, &idleModule{confidential: true}, new(idleModule)
	m, err := Open(t.Context(), Config{Size: 1, Secret: []byte("s"), TLS: true, Transports: []Use{
		opening("safe", nil, safe), opening("mixed", nil, sibling, readable),
	}}, idleOwner{})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	states := m.Transports()
	if len(states[0].Rails) != 1 || len(states[1].Rails) != 0 || states[1].Err == nil || safe.closed || !sibling.closed || !readable.closed {
		t.Errorf("got %+v", states)
	}
}

func TestAFailureToOpenThatTheUserCanMendStopsTheStart(t *testing.T) {
	for want, cause := range map[string]error{
		"bad setting: x": fmt.Errorf("%w: x", btl.ErrSetting),
		"rank 1 has run out of descriptors: raise ulimit -n": syscall.EMFILE,
	} {
		_, err := Open(t.Context(), Config{Rank: 1, Size: 2, Secret: []byte("s"), Transports: []Use{opening("a", cause)}}, idleOwner{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A panickyModule panics in Start and in Close.
type panickyModule struct{ *link }

func (panickyModule) Start(btl.Sink) { panic("no start") }
func (panickyModule) Close() error   { panic("no end") }

func TestAPluginThatPanicsOrDeclaresTheImpossibleIsNamedAndTheRestAreClosed(t *testing.T) {
	declaring := func(info btl.Info) Use { return using("bad", &link{info: info}) }
	for want, bad := range map[string]Use{
		"panicked while opening: no":        {Transport: btl.Transport{Name: "bad", Open: func(context.Context, *btl.Config) ([]btl.Module, error) { panic("no") }}},
		"panicked while starting: no start": using("bad", panickyModule{network("a", 1)}),
		"no Open function":                  {Transport: btl.Transport{Name: "bad"}},
		"nil module":                        using("bad", network("a", 1), nil),
		"opened 17 modules":                 using("bad", slices.Repeat([]btl.Module{network("a", 1)}, btl.MaxRails+1)...),
		"its card has 1025 bytes":           using("bad", network(strings.Repeat("a", btl.MaxCard+1), 1)),
		"MaxPayload is 1,":                  declaring(btl.Info{MaxPayload: 1}),
		"neither frames":                    declaring(btl.Info{}),
	} {
		good := network("good", 1)
		_, err := Open(t.Context(), Config{Size: 1, Secret: []byte("s"), Transports: []Use{using("good", good), bad}}, idleOwner{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `transport "bad"`) {
			t.Errorf("got %v, want %q", err, want)
		}
		if bad.Transport.Open != nil && !good.closed {
			t.Errorf("%s: the other module is left open", want)
		}
	}
}
