package wrap

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

// A module is the inner module with a wrapper's hooks around its frames. The wrapper's bytes
// come last in a header, so that the stack's bytes stay aligned as they were.
type module struct {
	btl.Module
	name         string // the wrapper's
	own          int    // the wrapper's bytes in each header
	info         btl.Info
	innerPayload int // the inner module's MaxPayload
	memory       btl.Memory
	loans        loans
	broken       brokenPaths

	// The stack hears of a dropped or a refused frame only as a loss, so the first of each is logged.
	logger                  *slog.Logger
	firstDrop, firstRefusal sync.Once

	// turn keeps the hooks from overlapping, since an event-driven module hands frames up
	// from any goroutine. It is never held across a call to the inner module or the sink.
	turn  sync.Mutex
	hooks Hooks

	// Only Send uses these.
	frame  btl.Frame
	header [btl.MaxHeader]byte
	spare  *Buffer
}

func (m *module) Info() btl.Info     { return m.info }
func (m *module) Memory() btl.Memory { return m.memory }
func (m *module) Start(s btl.Sink)   { m.Module.Start(&sink{Sink: s, m: m}) }

// lock takes the turn to call a hook. The calls of a polled module never overlap anyway.
func (m *module) lock() {
	if !m.info.Polled {
		m.turn.Lock()
	}
}

func (m *module) unlock() {
	if !m.info.Polled {
		m.turn.Unlock()
	}
}

func (m *module) RemovePeer(rank int) {
	m.Module.RemovePeer(rank)
	m.broken.forget(rank)
}

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if err := m.admit(rank, f); err != nil {
		return btl.Copied, err
	}
	m.frame = *f
	m.frame.Header = m.header[:len(f.Header)+m.own]
	copy(m.header[:], f.Header)
	own := m.header[len(f.Header):][:m.own:m.own]
	clear(own)

	changed, err := m.encode(rank, own, f.Payload)
	var result btl.Result
	size := len(f.Payload)
	switch {
	case err != nil:
	case changed:
		size = m.spare.Len()
		result, err = m.sendChanged(rank)
	default:
		result, err = m.sendUnchanged(rank)
	}
	m.frame.Payload = nil
	if err == nil && result != btl.Full && m.hooks.Sent != nil {
		m.lock()
		m.hooks.Sent(rank, own, size)
		m.unlock()
	}
	return result, err
}

// admit returns why a frame cannot be sent, if so.
func (m *module) admit(rank int, f *btl.Frame) error {
	longest := btl.MaxHeader - m.info.HeaderBytes
	if len(f.Header) == 0 || len(f.Header) > longest || len(f.Payload) > m.info.MaxPayload {
		return m.refusal("a frame has %d bytes of header and %d of payload, and may have 1 to %d and up to %d",
			len(f.Header), len(f.Payload), longest, m.info.MaxPayload)
	}
	err := m.broken.take(rank)
	if err != nil {
		m.Reset(rank)
	}
	return err
}

func (m *module) refusal(format string, args ...any) error {
	err := fmt.Errorf("wrapper %q: %s", m.name, fmt.Sprintf(format, args...))
	m.firstRefusal.Do(func() { m.logger.Error("a frame cannot be sent", "reason", err) })
	return &btl.Error{Scope: btl.ScopeOperation, Err: err}
}

// encode calls the hook. If that changes the payload, the new one is in m.spare.
func (m *module) encode(rank int, own, payload []byte) (changed bool, err error) {
	if m.hooks.Encode == nil {
		return false, nil
	}
	if m.spare == nil {
		m.spare = newBuffer()
	}
	m.spare.reset(m.innerPayload)
	m.lock()
	changed = m.hooks.Encode(rank, own, payload, m.spare)
	m.unlock()
	if changed && m.spare.overflowed {
		return false, m.refusal("it made a payload of %d bytes longer than the %d that the rail carries; its Open must lower MaxPayload",
			len(payload), m.innerPayload)
	}
	return changed, nil
}

// sendUnchanged lends the caller's own payload on.
func (m *module) sendUnchanged(rank int) (btl.Result, error) {
	token := m.loans.passOn(m.frame.Token)
	m.frame.Token = token
	result, err := m.Module.Send(rank, &m.frame)
	if err != nil || result != btl.Borrowed {
		m.loans.settle(token)
	}
	return result, err
}

// sendChanged sends the payload in m.spare. The caller's own is not needed any more.
func (m *module) sendChanged(rank int) (btl.Result, error) {
	token := m.loans.lend(m.spare)
	m.frame.Payload, m.frame.Token = m.spare.bytes, token
	m.frame.Bulk = false // the receiver must decode it, so it cannot go straight into place
	result, err := m.Module.Send(rank, &m.frame)
	if err != nil || result != btl.Borrowed {
		m.loans.settle(token)
		return result, err
	}
	m.spare = nil
	return btl.Copied, nil
}

func (m *module) Close() error {
	err := m.Module.Close()
	if closeHooks := m.hooks.Close; closeHooks != nil {
		m.hooks.Close = nil
		err = errors.Join(err, closeHooks())
	}
	return err
}
