package xpmem

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

const ownerVariable = "XPMEM_TEST_OWNER"

type offer struct {
	Card []byte
	Key  btl.Key
}

// startOwner runs the calling test again as rank 1, which offers a region until
// it is killed.
func startOwner(t *testing.T, region []byte) (*exec.Cmd, offer) {
	if os.Getenv(ownerVariable) != "" {
		b := newEnd(t, Device(t), configOf(t, 1, ""))
		must(t, json.NewEncoder(os.Stdout).Encode(offer{b.Card(), b.register(region, btl.Readable|btl.Writable)}))
		_, err := io.Copy(io.Discard, os.Stdin)
		t.Fatalf("the owner was not killed: %v", err)
	}
	program, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program, "-test.run=^"+t.Name()+"$", fmt.Sprint("-driver=", *realDriver))
	cmd.Env = append(os.Environ(), ownerVariable+"=1")
	_, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it was killed
	var o offer
	must(t, json.NewDecoder(out).Decode(&o))
	return cmd, o
}

func TestOwnerDiesInMidCopy(t *testing.T) {
	Device(t) // or else the owner would be the one to skip
	region := filled(3, 2*maxPiece)
	for round := range 6 {
		owner, o := startOwner(t, region)
		a := newEnd(t, Device(t), configOf(t, 0, ""))
		must(t, a.meet(o.Card))
		long := a.begin(a.Get, make([]byte, len(region)), o.Key)

		// A transfer of one piece needs no Poll, so the copy meets the death first.
		move, buf := []mover{a.Get, a.Put}[round%2], filled(3, maxPiece)
		go owner.Process.Kill() //nolint:errcheck // if it fails the test times out
		var err error
		for err == nil {
			err = a.done[a.begin(move, buf, o.Key)]
		}
		mustFail(t, err, driver.ErrFault)
		if !bytes.Equal(buf, region[:len(buf)]) {
			t.Error("a dying owner gave wrong bytes")
		}

		<-a.woken
		if !a.Arm() || !a.Poll() || btl.ScopeOf(a.failed) != btl.ScopePeer || a.done[long] == nil || len(a.Dump()) != 0 {
			t.Fatalf("after the death: the failure is %v, the long Get gave %v, and the dump is %q", a.failed, a.done[long], a.Dump())
		}
	}
}
