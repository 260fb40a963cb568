package lifecycle

import (
	"context"
	"log/slog"
)

// A quietHandler drops warnings, and all that is below them, while quiet reports true.
type quietHandler struct {
	slog.Handler
	quiet func() bool
}

func (h quietHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, level) && (level >= slog.LevelError || !h.quiet())
}

func (h quietHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietHandler{h.Handler.WithAttrs(attrs), h.quiet}
}

func (h quietHandler) WithGroup(name string) slog.Handler {
	return quietHandler{h.Handler.WithGroup(name), h.quiet}
}
