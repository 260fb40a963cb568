package pml_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
)

// A mangler is a sound rail that damages every payload above some length, as one
// does that damages every nth packet.
type mangler struct {
	btl.Module
	longest int
}

func (m mangler) Info() btl.Info {
	info := m.Module.Info()
	info.Delivery, info.Intact = btl.Sound, false
	return info
}

func (mangler) Memory() btl.Memory { return nil }

func (m mangler) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if len(f.Payload) > m.longest {
		damaged := *f
		damaged.Payload = bytes.Clone(f.Payload)
		damaged.Payload[m.longest]++
		f = &damaged
	}
	return m.Module.Send(rank, f)
}

func TestChunksThatNeverArriveWholeAreCutShorter(t *testing.T) {
	group := self.Group()
	mangling := btl.Transport{Name: "mangling", Open: func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := group.Open(ctx, cfg)
		return []btl.Module{mangler{modules[0], 20 << 10}}, err
	}}
	engines := newJob(t, 2, func(cfg *pml.Config) { cfg.Rails.Transports = []bml.Use{{Transport: mangling}} })
	sent := make([]byte, 1<<20+100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	got := make([]byte, len(sent))
	send := engines[0].World().Isend(sent, pml.Layout{}, 1, 0, pml.Standard)
	recv := engines[1].World().Irecv(got, pml.Layout{}, 0, 0)
	for _, r := range []pml.Request{recv, send} {
		select {
		case <-r.Done():
		case <-time.After(time.Minute):
			t.Fatalf("the message does not get through:\n%+v", engines[0].Dump().Stats)
		}
		if _, err := r.Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if corrupt := engines[1].Dump().Stats.FramesCorrupt; !bytes.Equal(got, sent) || corrupt == 0 {
		t.Errorf("the message is whole: %v, after %d damaged frames", bytes.Equal(got, sent), corrupt)
	}
}
