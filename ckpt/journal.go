package ckpt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/strided"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// Everything in this file is stored: the names of the fields, and the values of
// the constants. docs/checkpoint-format.md describes it.

const (
	journalMagic   = "RYJL"
	journalVersion = 2
	// maxJournal is the length of the longest journal.
	maxJournal = 256 << 20
)

// The names of a rank's files.
const (
	journalFile  = "journal"
	envelopeFile = "envelopes"
	payloadFile  = "payloads"
)

func dataFile(name string) string { return "data/" + name }

func regionFile(name string, number uint64) string { return fmt.Sprintf("region/%d/%s", number, name) }

// A journal says what one rank has saved.
type journal struct {
	// Identity is that of the computation, or "" if it had none.
	Identity string
	Items    []item
	// Comms starts with the communicator that Open was given.
	Comms    []commRecord
	Messages int

	version uint32 `msgpack:"-"`
}

type kind string

const (
	kindSlice   kind = "slice"
	kindBlock   kind = "block"
	kindList    kind = "list"
	kindPlain   kind = "plain value"
	kindEncoded kind = "encoded value"
	kindFile    kind = "file"
	kindComm    kind = "communicator"
	kindWindow  kind = "window"
	kindRequest kind = "persistent request"
)

// A form is what a variable and its saved item must have in common.
type form struct {
	Kind kind
	// Type is the layout signature of an element or a plain value, or the
	// fingerprint of an encoded one. Size is the bytes of the former.
	Type   uint64
	Size   uint32
	Shared bool
}

func (f form) isData() bool {
	return f.hasElements() || f.Kind == kindPlain || f.Kind == kindEncoded
}

// hasElements reports whether it is a slice without pointers, whose file is its memory.
func (f form) hasElements() bool {
	return f.Kind == kindSlice || f.Kind == kindBlock || f.Kind == kindList
}

func (f form) String() string {
	if f.Shared {
		return "shared " + string(f.Kind)
	}
	return string(f.Kind)
}

// An item is one protected name.
type item struct {
	Name   string
	Form   form
	Length int // in elements, of a slice, a block or a list
	Block  *block.Geometry
	// Type spells out the whole type of a variable, or a slice of a window's elements, as
	// value.Spell does. Version 1 lacks it, and so may version 2.
	Type string `msgpack:",omitempty"`
	// PerRank says that it is a rank's own state, which a job of another size can read.
	PerRank bool `msgpack:",omitempty"`
	// Fields spells out the types without pointers in it, by their paths. It is nil in version 1.
	Fields map[string]string
	// Steady has the lengths of its slices that never changed, by their paths. It is nil in version 1.
	Steady map[string]int
	// Absent says that an object was nil or freed.
	Absent bool
	// Comm is the index of the object's communicator, or noComm if that of a
	// request was not protected.
	Comm    int
	Window  *windowRecord
	Request *requestRecord
}

const noComm = -1

type commRecord struct {
	ID    uint64
	Name  string
	World bool
	// Members are ranks of the first communicator.
	Members []int
	// Dims and Periodic are the grid, if HasGrid.
	HasGrid  bool
	Dims     []int
	Periodic []bool
	// Self says that it is the runtime's own communicator of this rank alone.
	Self bool `msgpack:",omitempty"`
	// Graph has this rank's neighbours, if it has a graph.
	Graph *inside.Graph `msgpack:",omitempty"`
	// Divide is the first member of the second group, if it is an intercommunicator.
	Divide int `msgpack:",omitempty"`

	Collectives, Children, Agreements uint64
	Digest                            uint32
	// Basis is zero in version 1, whose algorithms were the flat ones.
	Basis collective.Basis
	// Shape is in version 1, and is ignored: it concerned only calls that no cut can catch halfway.
	Shape uint8 `msgpack:",omitempty"`
}

func (c *commRecord) topology() inside.Topology {
	t := inside.Topology{Graph: c.Graph, Divide: c.Divide}
	if c.HasGrid {
		t.Grid = &inside.Grid{Dims: c.Dims, Periodic: c.Periodic}
	}
	return t
}

type windowRecord struct {
	Name       uint64
	Lengths    []int // in elements, of each rank's first region
	Regions    []regionRecord
	NextRegion uint64
	Shared     bool `json:",omitempty"`
}

// A regionRecord's bytes lie at its anchor, or else in a file of its own.
type regionRecord struct {
	Number uint64
	Bytes  int
	At     *anchor
}

type requestRecord struct {
	Operation       inside.Operation
	Peer, Tag       int
	Signature, Size uint32
	Bytes           int
	At              *anchor
	// View says which of those bytes are the message, unless all are.
	View *strided.Record `msgpack:",omitempty"`
}

// An anchor is a place in a protected variable.
type anchor struct {
	Name   string
	Offset int // in bytes
}

func (a *anchor) equal(b *anchor) bool { return a == b || a != nil && b != nil && *a == *b }

func (a *anchor) valid() bool { return a == nil || a.Offset >= 0 }

func (j *journal) encode() ([]byte, error) {
	body, err := value.Marshal(*j)
	data := append(binary.LittleEndian.AppendUint32([]byte(journalMagic), journalVersion), body...)
	if len(data) > maxJournal {
		err = invalidf("the journal takes %d bytes, and the limit is %d", len(data), maxJournal)
	}
	return data, err
}

// decodeJournal reads the journal of one rank of a job of a given size.
func decodeJournal(data []byte, rank, ranks int) (*journal, error) {
	rest, ok := bytes.CutPrefix(data, []byte(journalMagic))
	if !ok || len(rest) < 4 {
		return nil, damagedf("the journal of rank %d is not one", rank)
	}
	version := binary.LittleEndian.Uint32(rest)
	if version > journalVersion {
		return nil, causef(store.ErrNewerFormat, "the journal has version %d, and this release reads up to %d", version, journalVersion)
	}
	j, err := value.Unmarshal[journal](rest[4:])
	if err == nil {
		err = j.check(rank, ranks)
	}
	if err != nil {
		return nil, damagedf("the journal of rank %d: %w", rank, err)
	}
	j.version = version
	for _, it := range j.Items {
		if r := it.Request; r != nil && version == 1 {
			r.Signature = layout.WireOf(r.Signature, int(r.Size))
		}
	}
	return &j, nil
}

func (j *journal) check(rank, ranks int) error {
	if len(j.Comms) == 0 || len(j.Comms[0].Members) != ranks || j.Messages < 0 {
		return errors.New("it is not of this job")
	}
	for i := range j.Comms {
		if !j.Comms[i].valid(rank, ranks) {
			return fmt.Errorf("communicator %d makes no sense", i)
		}
	}
	names := make(map[string]bool, len(j.Items))
	for i := range j.Items {
		it := &j.Items[i]
		if names[it.Name] || !it.valid(j.Comms) {
			return fmt.Errorf("the item %.100q makes no sense", it.Name)
		}
		names[it.Name] = true
	}
	return nil
}

func (c *commRecord) valid(rank, ranks int) bool {
	sorted := slices.Compact(slices.Sorted(slices.Values(c.Members)))
	if len(sorted) != len(c.Members) || !slices.Contains(sorted, rank) || sorted[0] < 0 || sorted[len(sorted)-1] >= ranks {
		return false
	}
	places := 1
	for _, n := range c.Dims {
		if n < 1 || n > len(c.Members)/places {
			return false
		}
		places *= n
	}
	outside := func(member int) bool { return member < 0 || member >= len(c.Members) }
	if outside(c.Divide) || c.Graph != nil && slices.ContainsFunc(slices.Concat(c.Graph.Sources, c.Graph.Dests), outside) {
		return false
	}
	return len(c.Dims) == len(c.Periodic) && (!c.HasGrid || places == len(c.Members)) && c.Basis.Valid(len(c.Members))
}

func (it *item) valid(comms []commRecord) bool {
	if it.Length < 0 || it.Length > maxBytes/int(max(it.Form.Size, 1)) || it.Comm < noComm || it.Comm >= len(comms) {
		return false
	}
	switch it.Form.Kind {
	case kindSlice, kindList, kindPlain, kindEncoded, kindFile:
		return !it.Absent
	case kindBlock:
		return !it.Absent && it.Block != nil && it.Block.Check(it.Form.Size) == nil && it.Block.WithGhosts().Volume() == it.Length
	case kindComm:
		return it.Absent || it.Comm != noComm
	case kindWindow:
		return it.Absent || it.Comm != noComm && it.Window != nil && it.Window.valid(len(comms[it.Comm].Members))
	case kindRequest:
		r := it.Request
		return it.Absent || r != nil && r.Operation >= inside.Send && r.Operation <= inside.Recv && r.Bytes >= 0 && r.At.valid() &&
			r.View.Check(r.Bytes, int(r.Size)) == nil
	}
	return false
}

func (w *windowRecord) valid(members int) bool {
	next := uint64(0)
	for _, r := range w.Regions {
		if r.Number < next || r.Number >= w.NextRegion || r.Bytes < 0 || !r.At.valid() {
			return false
		}
		next = r.Number + 1
	}
	return len(w.Lengths) == members && slices.Min(w.Lengths) >= 0
}

// An envelope describes a saved message. Its payload is the next Size bytes of
// the file of payloads.
type envelope struct {
	comm        int
	plane       plane
	source, tag int
	signature   uint32
	size        int
}

// envelopeSize is the length of one in its file: the index of the communicator,
// its plane, source, tag and signature in 4 bytes each, and the size in 8.
const envelopeSize = 28

// A plane says what kind of message an envelope is of.
type plane uint32

const (
	ofProgram plane = iota
	ofCollective
	ofPost
)

// on returns the plane's side of a communicator.
func (p plane) on(c inside.Comm) *pml.Comm {
	return [...]*pml.Comm{c.P, c.Both.Collective(), private.Posts(c.Both)}[p]
}

func (e envelope) append(b []byte) []byte {
	for _, word := range [...]uint32{uint32(e.comm), uint32(e.plane), uint32(e.source), uint32(e.tag), e.signature} {
		b = binary.LittleEndian.AppendUint32(b, word)
	}
	return binary.LittleEndian.AppendUint64(b, uint64(e.size))
}

// decodeEnvelopes reads the envelopes of the journal's messages, whose payloads
// come to a given number of bytes.
func (j *journal) decodeEnvelopes(data []byte, payloads int64) ([]envelope, error) {
	if len(data)%envelopeSize != 0 || len(data)/envelopeSize != j.Messages {
		return nil, damagedf("%d bytes are not the envelopes of %d messages", len(data), j.Messages)
	}
	all, err := memory.Make[envelope](j.Messages)
	if err != nil {
		return nil, err
	}
	all = all[:0]
	wire := make(map[[2]uint64]uint32)
	for b := range slices.Chunk(data, envelopeSize) {
		word := func(i int) int { return int(binary.LittleEndian.Uint32(b[4*i:])) }
		size := binary.LittleEndian.Uint64(b[20:])
		e := envelope{
			comm: word(0), plane: plane(word(1)),
			source: word(2), tag: word(3), signature: uint32(word(4)), size: int(size),
		}
		if e.comm >= len(j.Comms) || e.plane > ofPost || e.source >= len(j.Comms[e.comm].Members) ||
			e.tag > mpi.MaxTag || size > uint64(max(payloads, 0)) {
			return nil, damagedf("the envelope of message %d makes no sense", len(all))
		}
		if j.version == 1 { // its messages have the signatures of whole elements
			known := [2]uint64{uint64(e.signature), size}
			if _, ok := wire[known]; !ok {
				wire[known] = layout.WireOfMessage(e.signature, e.size)
			}
			e.signature = wire[known]
		}
		all = append(all, e)
		payloads -= int64(size)
	}
	if payloads != 0 {
		return nil, damagedf("%d bytes of payloads belong to no message", payloads)
	}
	return all, nil
}
