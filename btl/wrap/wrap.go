// Package wrap makes a transport out of another, to compress its payloads, trace its frames
// or the like. The wrapper's author writes a few [Hooks], and the package does the rest.
//
// A wrapper has a few bytes of its own in every header. The package adds them to each frame
// that is sent, and takes them off again before the stack sees it.
//
// A payload that the wrapper leaves alone is not copied: it is lent to the inner module, and
// placed straight into the receiver's buffer, just as without the wrapper. One that the
// wrapper changes travels in a [Buffer] of this package's, and is handed up whole.
//
// Remote memory is kept. What it moves is in no frame, so the hooks never see that.
package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// A Wrapper describes what to put around a transport.
type Wrapper struct {
	// Name goes before the name of the inner transport, so that "flate" around "tcp" is
	// "flatetcp". A rank therefore never takes a peer's wrapped frames for plain ones.
	Name string
	// Summary says in a few words what the wrapper does, for `railyard info`.
	Summary string
	// Settings are declared beside the inner transport's, under the new name.
	Settings []btl.Setting
	// HeaderBytes is how many bytes of each header are the wrapper's own. All the wrappers
	// of one transport together have btl.SpareHeader.
	HeaderBytes int
	// Open returns the hooks for one of the inner transport's modules. It is not called
	// for a module that carries no frames. It may be called for many ranks at once.
	//
	// info starts as the inner module's. Open may change the estimates, add notes and take
	// promises back. A wrapper that makes payloads longer lowers MaxPayload by as much.
	Open func(cfg *btl.Config, info *btl.Info) (Hooks, error)
}

// Hooks are what a wrapper does with the frames of one module. Any of them may be nil.
//
// The calls to one module's hooks never overlap, and must not block. A hook keeps none of
// its arguments. It only reads them, except that Encode writes own. Frames may be lost,
// repeated and reordered, so each must make sense without the others.
type Hooks struct {
	// Encode sees a frame that is about to be offered to the inner module, and fills in the
	// wrapper's header bytes, which start as zeros. To send another payload, it writes that
	// to out and reports true. A frame that finds no room is encoded again later.
	Encode func(to int, own, payload []byte, out *Buffer) (changed bool)
	// Sent hears that the inner module has accepted the frame that was last encoded. size is
	// the length of the payload as it travels.
	Sent func(to int, own []byte, size int)
	// Decode sees a frame that has arrived whole. If Encode changed the payload, which own
	// must tell, Decode writes the original to out and reports true.
	//
	// On a rail that is not Intact, own and payload may be damaged. After an error the frame
	// is dropped, and the stack sends it again. Unless the rail is BestEffort, the path fails
	// first. So with this hook a Durable rail is only Sound. The first error is logged.
	Decode func(from int, own, payload []byte, out *Buffer) (changed bool, err error)
	// Placed is called instead of Decode for a payload that has been read straight into the
	// receiver's buffer, or discarded. Encode had not changed such a payload.
	Placed func(from int, own []byte, size int)
	// Close is the last call. It comes after the inner module has closed.
	Close func() error
}

// Transport returns inner with w around each of its modules. The result is OptIn, and can
// itself be wrapped. A mistake in w or in inner is an error of its Open.
func Transport(inner btl.Transport, w Wrapper) btl.Transport {
	t := inner
	t.Name, t.OptIn = w.Name+inner.Name, true
	if w.Summary != "" {
		t.Summary = inner.Summary + ", " + w.Summary
	}
	t.Settings = slices.Concat(inner.Settings, w.Settings)
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) { return w.open(ctx, cfg, inner) }
	return t
}

func (w *Wrapper) open(ctx context.Context, cfg *btl.Config, inner btl.Transport) ([]btl.Module, error) {
	switch {
	case w.Name == "" || w.Open == nil:
		return nil, errors.New("a wrapper needs a Name and an Open function")
	case inner.Open == nil:
		return nil, fmt.Errorf("the transport inside wrapper %q has no Open function", w.Name)
	}
	modules, err := inner.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	modules = slices.Clone(modules)
	for i, m := range modules {
		if m == nil || m.Info().MaxPayload == 0 {
			continue
		}
		wrapped, err := w.around(m, cfg)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("wrapper %q: %w", w.Name, err), closeAll(modules))
		}
		modules[i] = wrapped
	}
	return modules, nil
}

func closeAll(modules []btl.Module) (err error) {
	for _, m := range modules {
		if m != nil {
			err = errors.Join(err, m.Close())
		}
	}
	return err
}

// around wraps one module.
func (w *Wrapper) around(inner btl.Module, cfg *btl.Config) (btl.Module, error) {
	was := inner.Info()
	left := btl.SpareHeader - was.HeaderBytes
	if w.HeaderBytes < 0 || w.HeaderBytes > left {
		return nil, fmt.Errorf("it asks for %d bytes of each header, and may have from 0 to %d", w.HeaderBytes, left)
	}
	info := was
	info.Notes = slices.Clone(was.Notes)
	hooks, err := w.Open(cfg, &info)
	if err != nil {
		return nil, err
	}
	// The hooks cannot change how the inner module works, nor make it take longer frames.
	info.Polled, info.SharesMemory = was.Polled, was.SharesMemory
	info.HeaderBytes = was.HeaderBytes + w.HeaderBytes
	info.MaxPayload = min(info.MaxPayload, was.MaxPayload)
	info.EagerLimit = min(info.EagerLimit, info.MaxPayload)
	info.ChunkSize = min(info.ChunkSize, info.MaxPayload)
	if hooks.Decode != nil && info.Delivery == btl.Durable {
		info.Delivery = btl.Sound // the sender must keep each frame, since the hook may refuse it
	}
	m := &module{
		Module: inner, name: w.Name, own: w.HeaderBytes, info: info, innerPayload: was.MaxPayload, hooks: hooks,
		logger: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
	}
	if innerMemory := inner.Memory(); innerMemory != nil {
		m.memory = &memory{Memory: innerMemory, loans: &m.loans}
	}
	return m, nil
}
