package conformance

import (
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/descriptor"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// A Harness gives the suite a transport. Only New is required.
type Harness struct {
	// New returns the transport. It is called afresh for each job in each
	// process, and all that process's ranks are opened with its result.
	New func() btl.Transport
	// Name labels the results, and tells apart the harnesses given to [Serve].
	// The default is the transport's name.
	Name string
	// Settings holds values for the transport's own settings, by key. The
	// environment supplies those that it leaves out.
	Settings map[string]string
	// OneProcess says that the transport joins only ranks of one process.
	OneProcess bool
	// LibraryListens says that the transport's listening sockets are a
	// library's, which turns noise and strangers away without telling the module.
	LibraryListens bool

	// Break makes the path from m to a peer fail, once, as a fault of the link
	// would. It may break other paths with it, or return errors.ErrUnsupported.
	Break func(m btl.Module, peer int) error
	// Tap returns what someone outside the job could have seen of the last
	// frame that m sent. It is used if the transport claims to be confidential.
	// Without it the suite looks at what waits in the transport's network sockets.
	Tap func(m btl.Module) []byte
}

// Sockets returns a harness for a transport whose paths are connected sockets.
// Its Break shuts down the connections that the case has opened, and works only
// in a process that [Serve] is running.
func Sockets(newTransport func() btl.Transport) Harness {
	var (
		before descriptor.Set
		err    = fmt.Errorf("%w without a call to conformance.Serve", errors.ErrUnsupported)
	)
	return Harness{
		New: func() btl.Transport {
			if isWorker() {
				before, err = descriptor.Open()
			}
			return newTransport()
		},
		Break: func(btl.Module, int) error {
			if err != nil {
				return err
			}
			now, err := descriptor.Open()
			for _, d := range now.Since(before) {
				// To cut a connection that is still being dialled would hang Go's dialler, as no link can.
				if d.Connected() && !d.Unused() {
					_ = d.Cut() // it may have ended with its other end
				}
			}
			return err
		},
	}
}

// resolve returns the harness with its name and all its settings filled in.
func (h Harness) resolve() (_ Harness, err error) {
	if h.New == nil {
		return h, fmt.Errorf("conformance: harness %q has no New function", h.Name)
	}
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("conformance: harness %q: New panicked: %v", h.Name, v)
		}
	}()
	transport := h.New()
	if h.Name == "" {
		h.Name = transport.Name
	}
	values := make(map[string]string)
	for _, s := range transport.Settings {
		if value, ok := os.LookupEnv(settings.Variable(transport.Name, s.Key)); ok {
			values[s.Key] = value
		}
	}
	maps.Copy(values, h.Settings)
	h.Settings = values
	return h, nil
}

func (h Harness) subject() contract.Subject {
	return contract.Subject{New: h.New, Settings: h.Settings, Break: h.Break, Tap: h.Tap, LibraryListens: h.LibraryListens, Isolated: isWorker()}
}
