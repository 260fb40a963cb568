package cluster

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/lifecycle"
	"github.com/railyard-mpi/railyard/internal/settings"
	"github.com/railyard-mpi/railyard/pml"
)

// BenchmarkCards has one rank take in the cards of 100,000, which are its own with other ranks and nodes.
func BenchmarkCards(b *testing.B) {
	const size, perNode = 100_000, 100
	heap := func() float64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	for range b.N {
		b.StopTimer()
		before := heap()
		cfg, err := lifecycle.NewConfig(lifecycle.Options{Env: settings.NewEnvironment([]string{"RAILYARD_NODE=node0"}, nil)})
		must(err)
		engineConfig, err := cfg.ForEngine(bootstrap.Job{Size: size, Secret: []byte("secret"), OneMachine: true})
		must(err)
		e, err := pml.New(b.Context(), engineConfig)
		must(err)
		front := func(rank int) []byte {
			encoded, err := msgpack.Marshal([]any{rank, size, 0, fmt.Sprint("node", rank/perNode)})
			must(err)
			return encoded[1:]
		}
		prefix, rails, found := bytes.Cut(e.Card(), front(0))
		if !found {
			b.Fatal("the form of a card has changed")
		}
		cards := make([][]byte, size)
		for rank := range cards {
			cards[rank] = slices.Concat(prefix, front(rank), rails)
		}
		b.StartTimer()
		for some := range slices.Chunk(cards, 256) {
			must(e.AddPeers(some...))
		}
		b.StopTimer()
		b.ReportMetric((heap()-before)/(1<<20), "MiB")
		b.ReportMetric(float64(len(cards[size-1])), "B/card")
		e.Abort()
	}
}
