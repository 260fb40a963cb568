package lifecycle

import (
	"context"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/transports/faulty"

	// The transports that every program has.
	_ "github.com/railyard-mpi/railyard/transports/netpoll"
	_ "github.com/railyard-mpi/railyard/transports/self"
	_ "github.com/railyard-mpi/railyard/transports/shm"
	_ "github.com/railyard-mpi/railyard/transports/tcp"
	_ "github.com/railyard-mpi/railyard/transports/xpmem"
)

// HasTransport reports whether one of the transports has a name.
func HasTransport(transports []btl.Transport, name string) bool {
	return slices.ContainsFunc(transports, func(t btl.Transport) bool { return t.Name == name })
}

// availableTransports lays the program's own transports over the registered ones.
func availableTransports(o Options) ([]btl.Transport, error) {
	all, err := btl.Registered()
	if err != nil {
		return nil, err
	}
	given := slices.Concat(o.Offered, o.Plugins)
	all = slices.DeleteFunc(all, func(t btl.Transport) bool { return HasTransport(given, t.Name) })
	for _, t := range given {
		t.OptIn = false
		all = append(all, t)
	}
	slices.SortStableFunc(all, func(a, b btl.Transport) int { return strings.Compare(a.Name, b.Name) })
	return all, btl.Validate(given...)
}

func (c *Config) chooseTransports(available []btl.Transport) error {
	chosen, leftOut, err := c.settings.ChooseTransports(available)
	if err != nil {
		return err
	}
	c.leftOut = leftOut
	faults := c.settings.Text(settings.Faults)
	plan, err := faulty.Parse(faults)
	if err != nil {
		return c.settings.Blame(settings.Faults, err)
	}
	if faults != "" {
		c.logger.Warn("injecting faults on every rail", "faults", plan.String())
	}
	for _, choice := range chosen {
		t := choice.Transport
		c.warnOfInnerSettings(t)
		if faults != "" && t.Name != settings.Self {
			t = faulty.Wrap(t, plan)
		}
		c.transports = append(c.transports, bml.Use{
			Transport: inEnvironment(t, c.settings.Environment),
			Named:     choice.Named || HasTransport(c.opts.Plugins, t.Name),
			Settings:  choice.Settings,
		})
	}
	return nil
}

// warnOfInnerSettings logs each setting that was given to a transport which is used only inside
// t. A wrapper's name ends in that of the transport inside it, and its settings are its own.
func (c *Config) warnOfInnerSettings(t btl.Transport) {
	for i := 1; i < len(t.Name); i++ {
		inner := t.Name[i:]
		if _, unused := c.leftOut[inner]; !unused {
			continue
		}
		for _, s := range t.Settings {
			if c.settings.Given(inner+"_"+s.Key) && !c.settings.Given(t.Name+"_"+s.Key) {
				c.logger.Warn(c.settings.Source(settings.Variable(inner, s.Key)) + " has no effect on the transport " + t.Name +
					", which takes " + settings.Variable(t.Name, s.Key))
			}
		}
	}
}

// inEnvironment returns a transport that sees env in place of the process's environment.
func inEnvironment(t btl.Transport, env settings.Environment) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		own := *cfg
		own.Settings = cfg.Settings.WithEnv(env.Lookup)
		return open(ctx, &own)
	}
	return t
}
