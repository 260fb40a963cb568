package wrap

import (
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
)

var errShortHeader = errors.New("its header is too short to hold the wrapper's bytes")

// A sink takes the wrapper's bytes off what the inner module hands up.
type sink struct {
	btl.Sink
	m *module
}

// split returns the stack's part of a header and the wrapper's. A header that is too short
// has been damaged on the way. It is returned whole, and own is then nil.
func (s *sink) split(header []byte) (stack, own []byte) {
	end := len(header) - s.m.own
	if end < 1 {
		return header, nil
	}
	return header[:end:end], header[end:]
}

// withhold keeps a frame that makes no sense from the stack, whose checksums may be off. A
// best-effort rail may simply lose it. Any other must report that the path has failed.
func (s *sink) withhold(from int, why error) {
	err := fmt.Errorf("wrapper %q cannot decode a frame from rank %d: %w", s.m.name, from, why)
	if s.m.info.Delivery != btl.BestEffort {
		s.m.broken.add(from, err)
	}
	s.m.firstDrop.Do(func() { s.m.logger.Warn("a frame was dropped", "reason", err) })
}

func (s *sink) Frame(from int, header, payload []byte) {
	header, own := s.split(header)
	var err error
	switch {
	case own == nil:
		err = errShortHeader
	case s.m.hooks.Decode != nil:
		out := newBuffer()
		defer out.free()
		payload, err = s.decode(from, own, payload, out)
	}
	if err != nil {
		s.withhold(from, err)
		return
	}
	s.Sink.Frame(from, header, payload)
}

// decode returns the payload that the peer's stack sent.
func (s *sink) decode(from int, own, payload []byte, out *Buffer) ([]byte, error) {
	limit := s.m.info.MaxPayload
	out.reset(limit)
	s.m.lock()
	changed, err := s.m.hooks.Decode(from, own, payload, out)
	s.m.unlock()
	switch {
	case err != nil:
		return nil, err
	case changed && out.overflowed, !changed && len(payload) > limit:
		return nil, tooLong(limit)
	case changed:
		return out.bytes, nil
	}
	return payload, nil
}

func (s *sink) Place(from int, header []byte, size int) []byte {
	header, own := s.split(header)
	if own == nil {
		return nil
	}
	return s.Sink.Place(from, header, size)
}

func (s *sink) Placing(from int, header []byte, size, stored int) {
	header, own := s.split(header)
	if own != nil {
		s.Sink.Placing(from, header, size, stored)
	}
}

func (s *sink) Placed(from int, header []byte, size int) {
	header, own := s.split(header)
	if own == nil {
		s.withhold(from, errShortHeader)
		return
	}
	// Only a polled module places, so no other hook can be running.
	if s.m.hooks.Placed != nil {
		s.m.hooks.Placed(from, own, size)
	}
	s.Sink.Placed(from, header, size)
}

func (s *sink) Done(token btl.Token, err error) {
	l, known := s.m.loans.settle(token)
	switch {
	case !known:
	case l.buffer != nil:
		l.buffer.free()
	default:
		s.Sink.Done(l.token, err)
	}
}
