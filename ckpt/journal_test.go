package ckpt

import (
	"errors"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/inside"
)

func sampleJournal() *journal {
	return &journal{
		Messages: 1,
		Comms:    []commRecord{{Members: []int{0, 1}, HasGrid: true, Dims: []int{2}, Periodic: []bool{true}}},
		Items: []item{
			{Name: "b", Form: form{Kind: kindBlock, Size: 8}, Length: 4, Block: &block.Geometry{Global: []int{4}, Offset: []int{2}, Size: []int{2}, Ghost: []int{1}}},
			{Name: "w", Form: form{Kind: kindWindow}, Window: &windowRecord{Lengths: []int{1, 2}, Regions: []regionRecord{{0, 8, &anchor{"b", 8}}}, NextRegion: 1}},
			{Name: "r", Form: form{Kind: kindRequest}, Comm: noComm, Request: &requestRecord{Operation: inside.Recv}},
		},
	}
}

func TestAJournalThatMakesNoSenseIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*journal){
		"nothing":           nil,
		"no communicator":   func(j *journal) { j.Comms = nil },
		"a repeated member": func(j *journal) { j.Comms[0].Members[0] = 1 },
		"a wrong grid":      func(j *journal) { j.Comms[0].Dims[0] = 1 },
		"a repeated name":   func(j *journal) { j.Items[1].Name = "b" },
		"an unknown kind":   func(j *journal) { j.Items[0].Form.Kind = "x" },
		"a wrong length":    func(j *journal) { j.Items[0].Length = 5 },
		"a stray index":     func(j *journal) { j.Items[1].Comm = 1 },
		"a negative offset": func(j *journal) { j.Items[1].Window.Regions[0].At.Offset = -1 },
		"no request":        func(j *journal) { j.Items[2].Request = nil },
	} {
		j, want := sampleJournal(), error(nil)
		if spoil != nil {
			spoil(j)
			want = store.ErrDamaged
		}
		data, err := j.encode()
		if _, got := decodeJournal(data, 1, 2); err != nil || !errors.Is(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, err, got, want)
		}
		data[len(journalMagic)]++
		if _, err := decodeJournal(data, 1, 2); !errors.Is(err, store.ErrNewerFormat) {
			t.Errorf("%s, in a later version: got %v", name, err)
		}
	}
}

func FuzzJournal(f *testing.F) {
	data, err := sampleJournal().encode()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data, envelope{source: 1, tag: 2, size: 5}.append(nil), int64(5))
	f.Fuzz(func(t *testing.T, data, envelopes []byte, payloads int64) {
		j, err := decodeJournal(data, 1, 2)
		if err != nil {
			return
		}
		all, _ := j.decodeEnvelopes(envelopes, payloads)
		var again []byte
		for _, e := range all {
			again = e.append(again)
			if j.Comms[e.comm].Members[e.source] > 1 {
				t.Fatalf("%+v is from outside the job", e)
			}
		}
		if all != nil && string(again) != string(envelopes) {
			t.Fatalf("%x was read as %x", envelopes, again)
		}
	})
}
