package cma

import (
	"os"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

func TestProbeKnowsTheRightProcess(t *testing.T) {
	own := OwnCookie()
	read, write := Probe(os.Getpid(), own)
	if Refused(read) {
		testenv.Unavailable(t, read.Error())
	}
	if read != nil || write != nil {
		t.Fatalf("probing this process: %v, %v", read, write)
	}
	other, unmapped := own, own
	other.Value[0]++
	unmapped.Address = 1
	for _, c := range []Cookie{other, unmapped} {
		if read, write := Probe(os.Getpid(), c); read == nil || write == nil || Refused(read) {
			t.Errorf("probing with a wrong cookie: %v, %v", read, write)
		}
	}
}
