package ckpt_test

import (
	"flag"
	"math"
	"os"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

var newValuesFixture = flag.String("values-fixture", "", "write a checkpoint of values to this new `directory`, to be kept under testdata")

type sample struct {
	Kind int32
	Time float64
}

// A network has slices without pointers in every kind of place. Each version of the format
// has one under testdata, both as a variable and in a message that waits.
type network struct {
	Name    string
	Weights []float32
	Rows    [][]float64
	Counts  map[string][]int
	Masks   *[]bool
	Extra   any
	Blob    []byte
	Samples []sample
	Bias    [3]int16
	Empty   []uint64
	None    []uint64
}

func savedNetwork() network {
	n := network{
		Name: "net", Rows: [][]float64{{1.5, math.Inf(-1)}, nil, {3}}, Counts: map[string][]int{"a": {0, -1, 300, math.MinInt64}, "b": {}},
		Masks: &[]bool{true, false}, Extra: []any{[]uint16{7, 65535}, 2}, Blob: []byte("blob"), Samples: []sample{{1, 2}, {3, 4}},
		Bias: [3]int16{-1, 0, 1}, Empty: []uint64{},
	}
	for i := range 300 {
		n.Weights = append(n.Weights, float32(i)/3)
	}
	return n
}

func TestTheFixturesOfValuesStillRestore(t *testing.T) {
	if *newValuesFixture != "" {
		runJob(t, ckpt.Config{Dir: *newValuesFixture}, 1, func(r *rank) {
			n := savedNetwork()
			must(r.Protect("net", &n), mpi.SendValue(r.ctx, r.world, n, 0, 1), r.Save(r.ctx))
			_, _, err := mpi.RecvValue[network](r.ctx, r.world, 0, 1)
			must(err)
		}, mpi.WithNode("a"))
	}
	for _, version := range []string{"version1-values", "version2-values"} {
		t.Run(version, func(t *testing.T) {
			cfg := fresh(t)
			must(os.CopyFS(cfg.Dir, os.DirFS("testdata/"+version)))
			runJob(t, cfg, 1, func(r *rank) {
				want, weights := savedNetwork(), make([]float32, 300)
				got := network{Weights: weights}
				must(r.Protect("net", &got))
				r.restore()
				message, _, err := mpi.RecvValue[network](r.ctx, r.world, 0, 1)
				must(err)
				equal("the variable and the message", []network{want, want}, []network{got, message})
				equal("the slice that was filled in place", want.Weights, weights)
			})
		})
	}
}
