package bootstrap

import (
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// comesTo starts a rank of a job of three on a host, with the root on the lab's first.
func comesTo(t *testing.T, host *netlab.Host, rank int) *member {
	t.Helper()
	var (
		b   Bootstrap
		err error
	)
	address := netlab.Address(0, 0) + ":7400"
	host.Do(func() { b, err = Detect(t.Context(), envOf(replay+rootEnv(address, rank, 3))) })
	if err != nil {
		t.Fatal(err)
	}
	// The search for a twin would dial from a thread outside the lab.
	if h, ok := b.(*watched).source.(*hub); ok {
		h.job.OneMachine = true
	}
	return newMember(t, b, address)
}

func TestARankOnALostMachineIsReplacedFromAnother(t *testing.T) {
	lab := netlab.New(t)
	all := joinAll(t, comesTo(t, lab[0], 0), comesTo(t, lab[0], 1), comesTo(t, lab[1], 2))
	lab[1].Drop(netlab.Rails[0])
	comesTo(t, lab[0], 2).joins("cards [0.0 1.0 2.1]")
	hear(all[:2], "died 2.0 was started again at "+netlab.Address(0, 0), "joined 2.1")
	all[2].dies() // rather than wait for an answer to its abort
}

func TestASilentNetworkIsADeathToBothSides(t *testing.T) {
	testenv.Long(t)
	lab := netlab.New(t)
	all := joinAll(t, comesTo(t, lab[0], 0), comesTo(t, lab[0], 1), comesTo(t, lab[1], 2))
	lab[0].Drop(netlab.Rails[0])
	lab[1].Drop(netlab.Rails[0])
	all[1].dies() // so that the root has a notice in flight, while the guest has only probes
	hear(all[:1], "died 1.0", "died 2.0 lost its connection")
	hear(all[2:], "ended 0.0 rank 0 has died or cannot be reached")
}
