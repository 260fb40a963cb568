package sim

import (
	"context"
	"io"
	"log/slog"
)

// A logHandler is a rank's. It takes every level whether or not the run is traced, so that a
// trace changes nothing, and calls the runtime, as a program's handler may.
type logHandler struct {
	slog.Handler
	rank *Rank
}

func newLogHandler(r *Rank) logHandler {
	loop, out := r.world.loop, io.Discard
	if loop.Trace != nil {
		out = loop.Trace
	}
	return logHandler{rank: r, Handler: slog.NewTextHandler(out, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Duration(a.Key, loop.Now())
			}
			return a
		},
	})}
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	r := h.rank
	r.Logged++
	if r.Runtime != nil {
		_ = r.Runtime.Node(r.number)
	}
	if r.world.loop.Trace == nil {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs), h.rank}
}
