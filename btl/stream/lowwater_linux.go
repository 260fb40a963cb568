package stream

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl/socket"
)

// This file has a sleeping module woken for a long frame only once much of it has come. Nothing
// else can arrive on that connection meanwhile, and a wake-up for each packet would take some
// 3% of a core at 1 Gbit/s from a rank that computes.

// A socket's low-water mark is the rest of its frame, or maxBatch if that is less. One below
// minBatch is not worth the system calls.
const minBatch, maxBatch = 32 << 10, 512 << 10

// A lowWater is one socket's share of lowWaters.
type lowWater struct {
	fd     socket.FD
	lacks  int // the bytes of a frame that are known to be on their way
	mark   int // 0 unless it is raised
	listed bool
}

// lowWaters lists the sockets that have been left in the middle of a long frame.
//
// Invariant: a mark is raised only from an Arm to the next sweep, and never above what is to come.
type lowWaters struct {
	partial []*lowWater
	raised  bool
}

// note follows each read of a socket.
func (s *lowWaters) note(w *lowWater, lacks int) {
	w.lacks = lacks
	if lacks >= minBatch && !w.listed {
		w.listed = true
		s.partial = append(s.partial, w)
	}
}

// raise comes before the poller is armed.
func (s *lowWaters) raise() {
	s.lower()
	s.partial = slices.DeleteFunc(s.partial, func(w *lowWater) bool {
		w.listed = w.lacks >= minBatch
		return !w.listed
	})
	for _, w := range s.partial {
		w.set(min(w.lacks, maxBatch))
		s.raised = true
	}
}

// lower makes every byte count as readable again.
func (s *lowWaters) lower() {
	if s.raised {
		s.raised = false
		for _, w := range s.partial {
			w.set(0)
		}
	}
}

func (w *lowWater) set(mark int) {
	if mark != w.mark {
		w.mark = mark
		_ = unix.SetsockoptInt(int(w.fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, max(mark, 1)) // It only saves time.
	}
}

// forget comes before the socket is closed, since its number may soon be another's.
func (w *lowWater) forget() { w.lacks, w.mark = 0, 0 }
