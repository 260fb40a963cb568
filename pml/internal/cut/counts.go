package cut

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// The messages from one rank to another arrive in the order in which they were numbered,
// whatever their communicators. So one count for each peer marks a place in that order, and is
// all that a cut needs. An announcement that was withdrawn counts at both ends.

// A count says how many messages one member had sent another by its cut.
type count struct {
	from, to uint32
	messages uint64
}

// sentCounts returns this rank's counts for the members, other than zeros.
func (v *vote) sentCounts() (counts []count) {
	for rank, n := range v.host.Sent() {
		if to := v.Among.RankOf(rank); to >= 0 && n > 0 {
			counts = append(counts, count{uint32(v.Rank), uint32(to), n})
		}
	}
	return counts
}

// expected is the messages that belong in this rank's cut. Its ranks are the job's.
type expected struct {
	host    Host
	counts  map[int]uint64
	missing []int // the ranks whose messages may not all be here
}

func (c *Cut) expect(among Comm, counts []count) *expected {
	x := &expected{host: c.host, counts: make(map[int]uint64, len(counts))}
	for _, n := range counts {
		rank := among.Member(int(n.from))
		x.counts[rank] = n.messages
		x.missing = append(x.missing, rank)
	}
	return x
}

func (x *expected) allArrived() bool {
	for len(x.missing) > 0 && x.host.Received(x.missing[0]) >= x.counts[x.missing[0]] {
		x.missing = x.missing[1:]
	}
	return len(x.missing) == 0
}

func (x *expected) whatIsMissing() string {
	rank := x.missing[0]
	return fmt.Sprintf("has %d of the %d messages from rank %d", x.host.Received(rank), x.counts[rank], rank)
}

// countSize is a count in a ballot: from (4), to (4) and messages (8).
const countSize = 16

var le = binary.LittleEndian

func appendCounts(b []byte, counts []count) []byte {
	b = slices.Grow(b, len(counts)*countSize)
	for _, n := range counts {
		b = le.AppendUint32(b, n.from)
		b = le.AppendUint32(b, n.to)
		b = le.AppendUint64(b, n.messages)
	}
	return b
}

// parseCounts reads counts among a number of members, and reports whether it could.
func parseCounts(b []byte, members int) (counts []count, ok bool) {
	for ; len(b) >= countSize; b = b[countSize:] {
		n := count{le.Uint32(b), le.Uint32(b[4:]), le.Uint64(b[8:])}
		if max(n.from, n.to) >= uint32(members) {
			return nil, false
		}
		counts = append(counts, n)
	}
	return counts, len(b) == 0
}
