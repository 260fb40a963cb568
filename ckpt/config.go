package ckpt

import (
	"cmp"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/storelink"
)

// A Config says where checkpoints are kept, and when they are due. A field that is
// left zero comes from the RAILYARD_CKPT_ variable of its name.
type Config struct {
	// Dir is the durable directory, which identifies the job. It is required.
	Dir string
	// These are as in [store.Config].
	Cache, Domain                     string
	Scheme                            store.Scheme
	Levels                            []store.Level
	SetSize, Keep, FlushEvery, Window int
	Rate                              int64

	// Interval makes a save due that long after the last.
	Interval time.Duration
	// MTBF is the job's mean time between failures. It makes a save due at
	// the interval that loses the least time, by Young's and Daly's formula
	// and the measured cost of the last save. The first is due at once.
	MTBF time.Duration
	// TimeLimit, counted from Open, and Deadline make a stop due early enough
	// for it to be over by then. Deadline has no variable.
	TimeLimit time.Duration
	Deadline  time.Time

	// Timeout is how long Save waits for every rank to reach the cut.
	Timeout time.Duration
	// MessageMemory is the most bytes of memory for the long messages that a
	// cut has pulled or a restart has brought back. The rest wait in files.
	MessageMemory int
}

// complete fills in what the settings say, and returns the store's part.
func (c *Config) complete(rt *inside.Runtime, node string) (store.Config, error) {
	if min(c.Interval, c.MTBF, c.TimeLimit, c.Timeout) < 0 || c.MessageMemory < 0 {
		return store.Config{}, invalidf("no time and no size in the Config can be negative")
	}
	s := rt.Settings
	c.Interval = cmp.Or(c.Interval, s.Duration(settings.CkptInterval))
	c.MTBF = cmp.Or(c.MTBF, s.Duration(settings.CkptMTBF))
	c.TimeLimit = cmp.Or(c.TimeLimit, s.Duration(settings.CkptTimeLimit))
	c.Timeout = cmp.Or(c.Timeout, s.Duration(settings.CkptTimeout))
	c.MessageMemory = cmp.Or(c.MessageMemory, s.Int(settings.CkptMessageMemory))
	kept, err := storelink.Configure(store.Config{
		Dir: c.Dir, Cache: c.Cache, Node: node, Domain: c.Domain, Scheme: c.Scheme, Levels: c.Levels, SetSize: c.SetSize,
		Keep: c.Keep, FlushEvery: c.FlushEvery, Window: c.Window, Rate: c.Rate, Logger: rt.Logger,
	}, s)
	if c.Dir = kept.Dir; err == nil && c.Dir == "" {
		err = invalidf("checkpoints need a directory: set Config.Dir or %sCKPT_DIR", settings.Prefix)
	}
	return kept, err
}
