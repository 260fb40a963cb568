package ckpt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/location"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/internal/storelink"
)

// A Config says where checkpoints are kept, and when they are due. A field that is
// left zero comes from the RAILYARD_CKPT_ variable of its name. Open warns of a variable
// or a flag that a field overrides.
type Config struct {
	// Dir is the durable directory, which identifies the job. It is required. In a program that
	// imports a driver, such as package ckpt/store/s3, it may be a URL.
	Dir string
	// These are as in [store.Config].
	From, Cache, Domain               string
	Scheme                            store.Scheme
	Levels                            []store.Level
	SetSize, Keep, FlushEvery, Window int
	KeepEvery                         int
	Rate                              int64
	Incremental, Compress             bool

	// Identity says which computation this is, in any text of up to 1 MiB. Restore refuses the
	// checkpoint of another. Under mpi.Main it is by default the program's arguments, so give
	// one if some of those may change from run to run, or if the input comes from elsewhere.
	// It has no variable.
	Identity string
	// Resume chooses what Restore brings back.
	Resume Resume

	// Interval makes a save due that long after the last.
	Interval time.Duration
	// MTBF is the job's mean time between failures. It makes a save due at
	// the interval that loses the least time, by Young's and Daly's formula
	// and the measured cost of the last save. The first is due at once, unless
	// the job has restored.
	MTBF time.Duration
	// TimeLimit, counted from Open, and Deadline make a stop due early enough
	// for it to be over by then. When railyard run starts a job again, TimeLimit
	// counts from its first start. Deadline has no variable.
	TimeLimit time.Duration
	Deadline  time.Time

	// Timeout is how long Save waits for every rank to reach the cut.
	Timeout time.Duration
	// MessageMemory is the most bytes of memory for the long messages that a
	// cut has pulled or a restart has brought back. The rest wait in files.
	MessageMemory int

	// Async has Save return once it has copied the state in memory. The copy is written
	// while the program goes on.
	Async bool
	// AsyncMemory is the most bytes that a rank's copy may take. Save writes the rest
	// before it returns.
	AsyncMemory int
}

const maxIdentity = 1 << 20

// complete fills in what the settings say, and returns the store's part.
func (c *Config) complete(rt insideRuntime, node string) (store.Config, error) {
	if min(c.Interval, c.MTBF, c.TimeLimit, c.Timeout) < 0 || min(c.MessageMemory, c.AsyncMemory) < 0 {
		return store.Config{}, invalidf("no time and no size in the Config can be negative")
	}
	if len(c.Identity) > maxIdentity {
		return store.Config{}, invalidf("the identity has %d bytes, and the limit is %d", len(c.Identity), maxIdentity)
	}
	if c.Identity != "" {
		c.Identity = fmt.Sprintf("the identity %q", c.Identity)
	}
	c.Identity = cmp.Or(c.Identity, rt.Identity())
	s := rt.Settings()
	resume, err := settings.ParseResume(cmp.Or(string(c.Resume), s.Text(settings.CkptResume)))
	if err != nil {
		return store.Config{}, invalidf("Config.Resume: %w", err)
	}
	c.Resume = Resume(resume)
	c.Interval = cmp.Or(c.Interval, s.Duration(settings.CkptInterval))
	c.MTBF = cmp.Or(c.MTBF, s.Duration(settings.CkptMTBF))
	c.TimeLimit = cmp.Or(c.TimeLimit, s.Duration(settings.CkptTimeLimit))
	c.Timeout = cmp.Or(c.Timeout, s.Duration(settings.CkptTimeout))
	c.MessageMemory = cmp.Or(c.MessageMemory, s.Int(settings.CkptMessageMemory))
	c.Async = c.Async || s.Bool(settings.CkptAsync)
	c.AsyncMemory = cmp.Or(c.AsyncMemory, s.Int(settings.CkptAsyncMemory))
	forStore, err := storelink.Configure(store.Config{
		Dir: c.Dir, Cache: c.Cache, Node: node, Domain: c.Domain, Scheme: c.Scheme, Levels: c.Levels, SetSize: c.SetSize,
		Keep: c.Keep, FlushEvery: c.FlushEvery, Window: c.Window, Rate: c.Rate, Logger: rt.Logger(), Scheduler: rt.Scheduler(),
		From: c.From, KeepEvery: c.KeepEvery, Incremental: c.Incremental, Compress: c.Compress,
	}, s)
	c.Dir, c.From = location.Name(forStore.Dir), location.Name(forStore.From) // for messages
	if err == nil && c.Dir == "" {
		err = invalidf("checkpoints need a directory: set Config.Dir or %sCKPT_DIR", settings.Prefix)
	}
	return forStore, err
}

// reportOverrides warns of each setting that a field of the Config overrides. It must be
// called before complete fills in the other fields.
func (m *Manager) reportOverrides() {
	c := &m.cfg
	s := m.rt.Settings()
	// Whatever is wrong with these, complete reports it.
	given, _ := storelink.Configure(store.Config{}, s)
	resume, _ := settings.ParseResume(s.Text(settings.CkptResume))
	for _, f := range []override{
		overrideOf("Dir", settings.CkptDir, cleanPath(c.Dir), cleanPath(given.Dir)),
		overrideOf("From", settings.CkptFrom, cleanPath(c.From), cleanPath(given.From)),
		overrideOf("Cache", settings.CkptCache, cleanPath(c.Cache), cleanPath(given.Cache)),
		overrideOf("Domain", settings.CkptDomain, c.Domain, given.Domain),
		overrideOf("Scheme", settings.CkptScheme, c.Scheme, given.Scheme),
		{"Levels", settings.CkptLevels, fmt.Sprint(c.Levels), c.Levels != nil && !slices.Equal(c.Levels, given.Levels)},
		overrideOf("SetSize", settings.CkptSetSize, c.SetSize, given.SetSize),
		overrideOf("Keep", settings.CkptKeep, c.Keep, given.Keep),
		overrideOf("KeepEvery", settings.CkptKeepEvery, c.KeepEvery, given.KeepEvery),
		overrideOf("Incremental", settings.CkptIncremental, c.Incremental, given.Incremental),
		overrideOf("Compress", settings.CkptCompress, c.Compress, given.Compress),
		overrideOf("FlushEvery", settings.CkptFlush, c.FlushEvery, given.FlushEvery),
		overrideOf("Window", settings.CkptWindow, c.Window, given.Window),
		overrideOf("Rate", settings.CkptRate, c.Rate, given.Rate),
		overrideOf("Resume", settings.CkptResume, c.Resume, Resume(resume)),
		overrideOf("Interval", settings.CkptInterval, c.Interval, s.Duration(settings.CkptInterval)),
		overrideOf("MTBF", settings.CkptMTBF, c.MTBF, s.Duration(settings.CkptMTBF)),
		overrideOf("TimeLimit", settings.CkptTimeLimit, c.TimeLimit, s.Duration(settings.CkptTimeLimit)),
		overrideOf("Timeout", settings.CkptTimeout, c.Timeout, s.Duration(settings.CkptTimeout)),
		overrideOf("MessageMemory", settings.CkptMessageMemory, c.MessageMemory, s.Int(settings.CkptMessageMemory)),
		overrideOf("Async", settings.CkptAsync, c.Async, s.Bool(settings.CkptAsync)),
		overrideOf("AsyncMemory", settings.CkptAsyncMemory, c.AsyncMemory, s.Int(settings.CkptAsyncMemory)),
	} {
		if f.differs && s.Given(f.key) {
			text, _ := s.Lookup(settings.Variable(f.key))
			m.warnOnce(fmt.Sprintf("%s, or --%s, has no effect: the program sets ckpt.Config.%s",
				settings.Variable(f.key), strings.ReplaceAll(f.key, "_", "-"), f.field), "given", location.Name(text), "used", f.value)
		}
	}
}

// An override is a field of a Config, beside its setting.
type override struct {
	field, key, value string
	differs           bool
}

func overrideOf[T comparable](field, key string, own, given T) override {
	var zero T
	return override{field, key, fmt.Sprint(own), own != zero && own != given}
}

// cleanPath returns the same for two ways of writing one path, and "" for none.
func cleanPath(path string) string {
	if location.IsURL(path) {
		return location.Name(path)
	}
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}
