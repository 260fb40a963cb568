package btl_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

var declared = []btl.Setting{
	{Key: "size", Kind: btl.Size, Default: "1k", Max: 1 << 40},
	{Key: "count", Kind: btl.Count, Default: "3", Min: 1},
	{Key: "time", Kind: btl.Duration, Default: "1s"},
	{Key: "fast", Kind: btl.Switch, Default: "off"},
	{Key: "mode", Kind: btl.Choice, Choices: []string{"auto", "never"}, Default: "auto"},
	{Key: "name"},
}

func show(v btl.Values) string {
	return fmt.Sprintf("%d %d %v %v %s %q", v.Int("size"), v.Int("count"), v.Duration("time"), v.Bool("fast"), v.Text("mode"), v.Text("name"))
}

func TestSettingsForgiveCaseSpacesAndUnits(t *testing.T) {
	for want, given := range map[string]map[string]string{
		`1024 3 1s false auto ""`:          {"size": "  "},
		`65536 7 1m30s true never "A b"`:   {"size": "64 KiB", "count": " 7", "time": "1M 30S", "fast": "Yes", "mode": " NEVER", "name": " A b\n"},
		`1572864 3 2.5s true auto ""`:      {"size": "1.5m", "time": "2.5", "fast": "1"},
		`5368709120 3 250ms false auto ""`: {"size": "5GB", "time": "250 ms", "fast": "False"},
	} {
		if v, err := btl.ParseSettings(declared, given); err != nil || show(v) != want {
			t.Errorf("%q gives %s, %v; want %s", given, show(v), err, want)
		}
	}
}

func TestBadSettingShowsTheAcceptedForms(t *testing.T) {
	for _, c := range [][3]string{
		{"size", "1.5", "a size such as"}, {"size", "-1", "a size such as"}, {"size", "2T", "from 0 to"},
		{"size", "99999999999999999999t", "a size"}, {"count", "0", "at least 1"}, {"count", "1e3", "a whole number"},
		{"time", "-1s", "a duration such as"}, {"time", "soon", "a duration"}, {"fast", "maybe", "on or off"},
		{"mode", "always", "one of auto, never"}, {"name", strings.Repeat("x", btl.MaxSettingLength+1), "the limit is"},
		{"sise", "1", `no setting "sise"`},
	} {
		if _, err := btl.ParseSettings(declared, map[string]string{c[0]: c[1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%.20q: got %v, want an error with %q", c[0], c[1], err, c[2])
		}
	}
}

func FuzzSettingKeepsItsBounds(f *testing.F) {
	f.Add("64 KiB")
	f.Add("1.5")
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range declared {
			v, err := btl.ParseSettings(declared, map[string]string{s.Key: text})
			if n := int64(v.Int(s.Key)); err == nil && (n < s.Min || s.Max > 0 && n > s.Max) {
				t.Errorf("%s=%q gives %d", s.Key, text, n)
			}
		}
	})
}

func TestValidateNamesTheTransport(t *testing.T) {
	open := func(context.Context, *btl.Config) ([]btl.Module, error) { return nil, errors.ErrUnsupported }
	good := btl.Transport{Name: "good2", Open: open, Settings: declared}
	if err := btl.Validate(good); err != nil {
		t.Fatal(err)
	}
	for want, bad := range map[string]btl.Transport{
		`"good2": two transports`: good,
		`"Up_per": a name is`:     {Name: "Up_per", Open: open},
		`"shut": it has no Open`:  {Name: "shut"},
		`"odd": setting "Key"`:    {Name: "odd", Open: open, Settings: []btl.Setting{{Key: "Key"}}},
		`"odd": setting n: "x"`:   {Name: "odd", Open: open, Settings: []btl.Setting{{Key: "n", Kind: btl.Count, Default: "x"}}},
	} {
		if err := btl.Validate(good, bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestImpossibleLimitsAreRefused(t *testing.T) {
	for _, info := range []btl.Info{
		{MaxPayload: btl.MinPayloadLimit - 1}, {MaxPayload: btl.MaxPayloadLimit + 1}, {MaxPayload: 1024, EagerLimit: 1025},
		{MaxPayload: 1024, ChunkSize: 1025}, {PipelineLimit: -1}, {Delivery: btl.Durable + 1}, {Latency: -time.Second},
		{HeaderBytes: -1}, {HeaderBytes: btl.SpareHeader + 1},
	} {
		if info.Validate() == nil {
			t.Errorf("%+v is accepted", info)
		}
	}
}

func ExampleScopeOf() {
	gone := &btl.Error{Scope: btl.ScopePeer, Err: errors.New("its process has exited")}
	fmt.Println(btl.ScopeOf(fmt.Errorf("rank 3: %w", gone)) == btl.ScopePeer)
	fmt.Println(btl.ScopeOf(errors.New("connection reset")) == btl.ScopePath)
	// Output:
	// true
	// true
}

func ExampleParseSettings() {
	window := btl.Setting{Key: "window", Usage: "bytes in flight", Kind: btl.Size, Default: "64k"}
	values, _ := btl.ParseSettings([]btl.Setting{window}, map[string]string{"window": "1 MiB"})
	fmt.Println(values.Int("window"))
	fmt.Println(window.Check("wide"))
	// Output:
	// 1048576
	// "wide" is not a size such as 4096, 64k or 1.5 MiB
}
