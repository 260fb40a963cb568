package stream

import (
	"errors"

	"github.com/railyard-mpi/railyard/btl"
)

// A skimmer steps from prefix to prefix of a stream, to find the goodbye before the
// decoder gets there. It stops at damage, which is the decoder's to report.
type skimmer struct {
	prefix [prefixSize]byte
	have   int // bytes of prefix
	skip   int // bytes before the next prefix
	ended  error
}

// skim takes the next bytes of the stream, and reports whether the goodbye has come.
func (s *skimmer) skim(b []byte) bool {
	for s.ended == nil && len(b) > s.skip {
		n := copy(s.prefix[s.have:], b[s.skip:])
		b, s.skip = b[s.skip+n:], 0
		s.have += n
		if s.have == prefixSize {
			var p prefix
			p, s.ended = parsePrefix(s.prefix[:], btl.MaxPayloadLimit)
			s.have, s.skip = 0, p.header+p.payload
		}
	}
	s.skip -= len(b)
	return errors.Is(s.ended, errHungUp)
}
