package storelink

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/settings"
)

func configure(t *testing.T, cfg store.Config, env ...string) (store.Config, error) {
	t.Helper()
	for i := range env {
		env[i] = "RAILYARD_CKPT_" + env[i]
	}
	s, err := settings.Load(settings.NewEnvironment(env, nil), nil)
	if err != nil {
		t.Fatal(err)
	}
	return Configure(cfg, s)
}

func TestSettingsFillOnlyWhatIsZero(t *testing.T) {
	got, err := configure(t, store.Config{Dir: "mine"},
		"DIR=theirs", "CACHE=/c", "SCHEME= RS: 3", "FLUSH=0", "RATE=2 MiB", "DOMAIN=rack1", "LEVELS=4=XOR, 16=rs@/a b,64=@/x")
	want := store.Config{
		Dir: "mine", Cache: "/c", Domain: "rack1", Scheme: "rs:3", FlushEvery: store.Never, Keep: 2, SetSize: 8, Window: 64, Rate: 2 << 20,
		Levels: []store.Level{{Every: 4, Scheme: store.XOR}, {Every: 16, Scheme: store.ReedSolomon, Cache: "/a b"}, {Every: 64, Cache: "/x"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	for _, bad := range []string{"SCHEME=raid", "SCHEME=rs:0", "SCHEME=rs:9", "LEVELS=xor", "LEVELS=1=xor", "LEVELS=4=", "LEVELS=4=raid"} {
		name, _, _ := strings.Cut(bad, "=")
		if _, err := configure(t, store.Config{}, bad); !errors.Is(err, store.ErrInvalid) || !strings.Contains(err.Error(), "RAILYARD_CKPT_"+name) {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}
