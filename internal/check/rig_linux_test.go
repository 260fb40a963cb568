package check

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

func TestMain(m *testing.M) {
	btl.Register(twin())
	btl.Register(copier())
	os.Exit(m.Run())
}

// patience is the bound of a step that is not meant to exceed it.
const patience = time.Minute

// A run is a check that has ended.
type run struct {
	*testing.T
	report *Report
	text   string // of the file
	errs   [2]error
}

// runCheck runs both ranks in this process.
func runCheck(t *testing.T, env ...string) *run {
	t.Helper()
	return runWithin(t, patience, nil, env...)
}

// runWithin is runCheck with a bound for each step, and shorter ones for those that are to hang.
func runWithin(t *testing.T, timeout time.Duration, hurried map[string]time.Duration, env ...string) *run {
	t.Helper()
	boots, err := bootstrap.InProcess(2)
	if err != nil {
		t.Fatal(err)
	}
	r := &run{T: t}
	cfg := Config{
		Limits: Limits{MaxSize: MinSize, Time: time.Millisecond, Timeout: timeout},
		Env:    env, Version: "v0-test", Path: filepath.Join(t.TempDir(), "report.txt"),
		Show: func(report *Report) error { r.report = report; return nil },

		hurried: hurried,
	}
	var ranks sync.WaitGroup
	for rank, boot := range boots {
		ranks.Go(func() { r.errs[rank] = Run(t.Context(), boot, cfg) })
	}
	ranks.Wait()
	text, err := os.ReadFile(cfg.Path)
	if err != nil || r.report == nil {
		t.Fatalf("there is no report: %v; the ranks returned %v", err, r.errs)
	}
	r.text = string(text)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.text)
		}
	})
	return r
}

// wantRows compares the verdicts, each row written as "name: data, failover, speed".
func (r *run) wantRows(want ...string) {
	r.Helper()
	var got []string
	for _, row := range r.report.Rails {
		got = append(got, row.Name+": "+string(row.Data.Verdict+", "+row.Failover.Verdict+", "+row.Speed.Verdict))
	}
	if !slices.Equal(got, want) {
		r.Errorf("the rows are %q, want %q", got, want)
	}
}

func (r *run) wantError(want error) {
	r.Helper()
	for rank, err := range r.errs {
		if !errors.Is(err, want) {
			r.Errorf("rank %d returned %v, want %v", rank, err, want)
		}
	}
}

func (r *run) wantText(parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(r.text, part) {
			r.Errorf("the report lacks %q", part)
		}
	}
}

// twin is tcp on two addresses of loopback. The ranks list them in opposite orders, and call
// them by their places, so that rank 0's "first" talks to rank 1's "second". That pair has the flaw.
func twin() btl.Transport {
	t := tcp.Transport()
	open := t.Open
	t.Name, t.OptIn = "twin", true
	t.Settings = append(slices.Clip(t.Settings), btl.Setting{Key: "flaw", Kind: btl.Text})
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		addresses, own := []string{"127.0.0.1/32", "127.0.0.2/32"}, *cfg
		own.Interfaces = []btl.Interface{
			{Name: "first", Addrs: []netip.Prefix{netip.MustParsePrefix(addresses[cfg.Rank])}},
			{Name: "second", Addrs: []netip.Prefix{netip.MustParsePrefix(addresses[1-cfg.Rank])}},
		}
		modules, err := open(ctx, &own)
		if err == nil {
			modules[cfg.Rank] = &flawed{Module: modules[cfg.Rank], flaw: cfg.Settings.Text("flaw")}
		}
		return modules, err
	}
	return t
}

type flawed struct {
	btl.Module
	flaw   string
	struck bool
}

func (m *flawed) Dump() []string { return []string{"its flaw is [" + m.flaw + "]"} }

func (m *flawed) AddPeers(peers []btl.Peer) btl.Reach {
	reach := m.Module.AddPeers(peers)
	if m.flaw == "unchecked damage" {
		reach.NotIntact.ClearAll()
	}
	return reach
}

func (m *flawed) Send(rank int, f *btl.Frame) (btl.Result, error) {
	long := len(f.Payload) > 32<<10
	switch {
	case m.flaw == "silence":
		return btl.Copied, nil
	case m.flaw == "stuck" && long:
		select {}
	case strings.HasSuffix(m.flaw, "damage") && long && !m.struck:
		damaged := *f
		damaged.Payload = slices.Clone(f.Payload)
		damaged.Payload[1000] ^= 4
		result, err := m.Module.Send(rank, &damaged)
		m.struck = result != btl.Full
		return result, err
	}
	return m.Module.Send(rank, f)
}

// copier has no frames, like xpmem. It copies between the ranks of this process.
func copier() btl.Transport {
	var (
		regions sync.Map
		last    atomic.Uint64
	)
	return btl.Transport{
		Name: "copier", OptIn: true, Settings: []btl.Setting{{Key: "flaw", Kind: btl.Text}},
		Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
			return []btl.Module{&copyModule{rank: cfg.Rank, flaw: cfg.Settings.Text("flaw"), regions: &regions, last: &last}}, nil
		},
	}
}

type copyModule struct {
	btl.Base
	rank    int
	flaw    string
	regions *sync.Map
	last    *atomic.Uint64
	sink    btl.Sink
}

func (m *copyModule) Info() btl.Info {
	return btl.Info{Priority: btl.PriorityNode, Intact: true, Polled: true, Revocable: true}
}
func (m *copyModule) Card() []byte              { return []byte{1} }
func (m *copyModule) Start(s btl.Sink)          { m.sink = s }
func (m *copyModule) RemovePeer(int)            {}
func (m *copyModule) Close() error              { return nil }
func (m *copyModule) Memory() btl.Memory        { return m }
func (m *copyModule) Deregister(key btl.Key)    { m.regions.Delete(key) }
func (m *copyModule) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func (m *copyModule) Free([]byte) error         { return errors.ErrUnsupported }

func (m *copyModule) Send(int, *btl.Frame) (btl.Result, error) { return 0, errors.ErrUnsupported }

func (m *copyModule) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i, p := range peers {
		reach.Bits.SetTo(uint(i), p.Rank != m.rank)
	}
	return reach
}

func (m *copyModule) Register(buf []byte, _ btl.Access) (key btl.Key, err error) {
	if m.flaw == "refuses" {
		return key, errors.New("no memory may be locked")
	}
	binary.LittleEndian.PutUint64(key[:], m.last.Add(1))
	m.regions.Store(key, buf)
	return key, nil
}

func (m *copyModule) Get(_ int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.access(key, token, func(region []byte) { copy(buf, region[offset:]) })
}

func (m *copyModule) Put(_ int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	if m.flaw == "short put" {
		buf = buf[:len(buf)-1]
	}
	return m.access(key, token, func(region []byte) { copy(region[offset:], buf) })
}

func (m *copyModule) access(key btl.Key, token btl.Token, move func(region []byte)) error {
	region, ok := m.regions.Load(key)
	if !ok {
		return &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("the key is stale")}
	}
	move(region.([]byte))
	m.sink.Done(token, nil)
	return nil
}
