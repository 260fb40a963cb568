package status

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/launch/control"
	"github.com/railyard-mpi/railyard/pml"
)

// A Dump is what one rank says of itself: a pml.Snapshot in the form of the report.
type Dump struct {
	Node       string     `json:"node"`
	Waits      []Wait     `json:"waits"`
	Pending    []Entry    `json:"pending"`
	Unexpected []Entry    `json:"unexpected"`
	NearMisses []NearMiss `json:"near_misses"`
	Rails      []Rail     `json:"rails"`
	// The counts include what the lists leave out.
	PendingCount    int `json:"pending_count"`
	UnexpectedCount int `json:"unexpected_count"`
	UnexpectedBytes int `json:"unexpected_bytes"`
	// Text is the snapshot in its own words.
	Text string `json:"text"`
}

// A Wait is a pml.Wait.
type Wait struct {
	Call       string  `json:"call"`
	Collective string  `json:"collective"`
	Algorithm  string  `json:"algorithm"`
	Comm       string  `json:"comm"`
	File       string  `json:"file"`
	Line       int     `json:"line"`
	Waited     float64 `json:"waited_seconds"`
	Peers      []int   `json:"world_ranks"`
	Any        bool    `json:"any"`
	Open       bool    `json:"open"`
	Moving     bool    `json:"moving"`
	Polling    bool    `json:"polling"`
}

// An Entry is a pml.Pending. Its numbers are nil where there is a wildcard or nothing.
type Entry struct {
	Op        string  `json:"op"`
	Comm      string  `json:"comm"`
	Peer      *int    `json:"peer"`
	WorldRank *int    `json:"world_rank"`
	Tag       *int    `json:"tag"`
	Bytes     int     `json:"bytes"`
	Waited    float64 `json:"waited_seconds"`
	Unmatched bool    `json:"unmatched"`
	Internal  bool    `json:"internal"`
}

// A NearMiss is a pml.NearMiss.
type NearMiss struct {
	Receive Entry  `json:"receive"`
	Message Entry  `json:"message"`
	Differs string `json:"differs"`
}

// A Rail is a bml.Traffic.
type Rail struct {
	Name    string `json:"name"`
	Active  int    `json:"active"`
	Standby int    `json:"standby"`
	Down    int    `json:"down"`
	Reason  string `json:"reason,omitempty"`
	Frames  uint64 `json:"frames_sent"`
	Bytes   uint64 `json:"bytes_sent"`
	Resends uint64 `json:"resends"`
}

// Encode returns a rank's answer to its launcher. It shortens the lists until that
// fits one message.
func Encode(s pml.Snapshot, node string) []byte {
	for most := len(s.Waits) + len(s.Pending) + len(s.Unexpected) + len(s.Rails) + len(s.Traffic); ; most /= 2 {
		s.Pending, s.Unexpected, s.NearMisses = first(s.Pending, most), first(s.Unexpected, most), first(s.NearMisses, most)
		s.Waits, s.Rails, s.Traffic = first(s.Waits, most), first(s.Rails, most), first(s.Traffic, most)
		answer, _ := json.Marshal(dumpOf(s, node)) // it holds nothing that JSON cannot
		if len(answer) <= control.MaxBody || most == 0 {
			return answer
		}
	}
}

// Decode is the inverse of Encode.
func Decode(answer []byte) (*Dump, error) {
	d := new(Dump)
	if err := json.Unmarshal(answer, d); err != nil {
		return nil, fmt.Errorf("its answer is malformed: %w", err)
	}
	return d, nil
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func dumpOf(s pml.Snapshot, node string) Dump {
	d := Dump{
		Node: control.Reason(node), Pending: convert(s.Pending, entryOf), Unexpected: convert(s.Unexpected, entryOf),
		PendingCount: s.Stats.PendingOperations, UnexpectedCount: s.Stats.UnexpectedMessages, UnexpectedBytes: s.Stats.UnexpectedBytes,
		Text: strings.TrimPrefix(s.String(), fmt.Sprintf("rank %d: ", s.Rank)),
	}
	d.NearMisses = convert(s.NearMisses, func(m pml.NearMiss) NearMiss {
		return NearMiss{entryOf(m.Receive), entryOf(m.Message), m.Differs}
	})
	d.Waits, d.Rails = convert(s.Waits, waitOf), convert(s.Traffic, railOf)
	return d
}

// convert never returns nil, so that an empty list is one in JSON too.
func convert[From, To any](list []From, f func(From) To) []To {
	out := make([]To, len(list))
	for i, v := range list {
		out[i] = f(v)
	}
	return out
}

func waitOf(w pml.Wait) Wait {
	return Wait{
		Call: w.Call, Collective: w.Collective, Algorithm: w.Algorithm, Comm: w.Comm, File: w.File, Line: w.Line, Waited: w.Waited.Seconds(),
		Peers: append([]int{}, w.Peers...), Any: w.Any, Open: w.Open, Moving: w.Moving, Polling: w.Polling,
	}
}

func entryOf(p pml.Pending) Entry {
	number := func(n int) *int {
		if n < 0 {
			return nil
		}
		return &n
	}
	return Entry{
		Op: p.Op, Comm: p.Comm, Peer: number(p.Peer), WorldRank: number(p.WorldRank), Tag: number(p.Tag),
		Bytes: p.Size, Waited: p.Waited.Seconds(), Unmatched: p.Unmatched, Internal: p.Internal,
	}
}

func railOf(t bml.Traffic) Rail {
	r := Rail{Name: t.Rail, Active: t.Active, Standby: t.Standby, Down: t.Down, Frames: t.FramesSent, Bytes: t.BytesSent, Resends: t.Resends}
	if t.Reason != nil {
		r.Reason = t.Reason.Error()
	}
	return r
}
