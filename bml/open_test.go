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

func opening(name string, err error, modules ...btl.Module) Use {
	return Use{Transport: btl.Transport{Name: name, Open: func(context.Context, *btl.Config) ([]btl.Module, error) { return modules, err }}}
}

func TestTLSLeavesOutATransportWithAnyRailThatCanBeRead(t *testing.T) {
	safe, sibling, readable := &idleModule{confidential: true}, &idleModule{confidential: true}, new(idleModule)
	m, err := Open(t.Context(), Config{Size: 1, Secret: []byte("s"), TLS: true, Transports: []Use{
		opening("safe", nil, safe), opening("mixed", nil, sibling, readable),
	}}, BaseOwner{})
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
		_, err := Open(t.Context(), Config{Rank: 1, Size: 2, Secret: []byte("s"), Transports: []Use{opening("a", cause)}}, BaseOwner{})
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
		_, err := Open(t.Context(), Config{Size: 1, Secret: []byte("s"), Transports: []Use{using("good", good), bad}}, BaseOwner{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `transport "bad"`) {
			t.Errorf("got %v, want %q", err, want)
		}
		if bad.Transport.Open != nil && good.closes != 1 {
			t.Errorf("%s: the other module is left open", want)
		}
	}
}

func TestABadConfigIsRefusedWithWhatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"ranks, not 0":            func(c *Config) { c.Size = 0 },
		"no rank 2 in a job of 2": func(c *Config) { c.Rank = 2 },
		"secret is empty":         func(c *Config) { c.Secret = nil },
		"node name has 256 bytes": func(c *Config) { c.Node = strings.Repeat("n", 256) },
		"65 transports":           func(c *Config) { c.Transports = make([]Use, 65) },
		"is negative":             func(c *Config) { c.PeerTimeout = -1 },
	} {
		cfg := Config{Size: 2, Secret: []byte("s")}
		spoil(&cfg)
		if _, err := Open(t.Context(), cfg, BaseOwner{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
