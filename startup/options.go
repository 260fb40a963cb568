package startup

import (
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// Options is what a program chooses for itself. The zero value leaves everything to the environment.
type Options struct {
	// Env has the form of os.Environ. Unless it is nil, it takes the place of the process's
	// environment. To read none, give an empty slice.
	Env []string
	// Settings beat the environment. A key is the name of a variable without RAILYARD_, in
	// either case, as in "tls" or "tcp_ports". One that names no setting is an error.
	Settings map[string]string
	// Plugins are transports that are not registered, or that take the place of registered ones
	// with their names. Each is used, and must open, unless the choice of transports leaves it out.
	Plugins []btl.Transport
	// RailPolicy, if not nil, chooses among the rails that reach each peer.
	RailPolicy bml.Policy
	// Listener, if not nil, is where the tcp transport accepts its peers. A [Rank] closes it,
	// also if it fails to start.
	Listener net.Listener
	// Logger, if not nil, takes the log in place of standard error.
	Logger *slog.Logger
	// OnEnding is that of pml.Config. Where no launcher kills a rank, it is how the program
	// learns that another rank has aborted the job, or that this one has been given up.
	OnEnding func(pml.Ending)
}

func (o *Options) forRank() lifecycle.Options {
	env := o.Env
	if env == nil {
		env = os.Environ()
	}
	var overrides []settings.Override
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		overrides = append(overrides, settings.Override{
			Option: fmt.Sprintf("Settings[%q]", key), Variable: settings.Variable(key), Value: o.Settings[key],
		})
	}
	return lifecycle.Options{
		Env: settings.NewEnvironment(env, overrides), Plugins: o.Plugins, Policy: o.RailPolicy, Listener: o.Listener, Logger: o.Logger,
	}
}
