package collective

import (
	"hash/crc32"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
)

// A Config is what all of a rank's groups share. [NewConfig] makes one.
type Config struct {
	Settings
	tuning *tuning
}

// Settings are a rank's choices for its collectives.
type Settings struct {
	Forced       algorithm.Forced
	Reproducible bool
	// Supplied has the program's own algorithms, by kind.
	Supplied [algorithm.Kinds]*Supplied
	// Simulated says that nothing may depend on the host.
	Simulated bool
	// FirstSequence is that of bml.Config.
	FirstSequence uint32
}

// A Supplied algorithm is one of the program's.
type Supplied struct {
	Name string
	// Plan writes the schedule of a call whose In and Out do not overlap, or declines to. The engine
	// is not locked.
	Plan func(*schedule.Builder, *algorithm.Call, *algorithm.Placement) (accepted bool, err error)
}

// NewConfig works out what follows from the settings.
func NewConfig(s Settings) *Config {
	cfg := &Config{Settings: s}
	cfg.tuning = cfg.newTuning(s.Forced, s.Reproducible)
	return cfg
}

// A tuning is the settings that steer the choice of algorithms. It never changes.
type tuning struct {
	forced       algorithm.Forced
	reproducible bool
	// salts are added to the lengths in headers, so that ranks whose settings differ are told.
	salts [algorithm.Kinds]int
}

func (cfg *Config) newTuning(forced algorithm.Forced, reproducible bool) *tuning {
	t := &tuning{forced: forced, reproducible: reproducible}
	for k := range algorithm.Kinds {
		choice := t.choice(k)
		text := choice.Forced
		if choice.Reproducible {
			text += " reproducible"
		}
		if own := cfg.Supplied[k]; own != nil {
			text += " supplied " + own.Name
		}
		if text != "" {
			t.salts[k] = 1 + int(crc32.ChecksumIEEE([]byte(text))%(lengthModulus-1))
		}
	}
	return t
}

func (t *tuning) choice(k algorithm.Kind) algorithm.Choice {
	return algorithm.Choice{Forced: t.forced.Of(k), Reproducible: t.reproducible && k.Regroups()}
}
