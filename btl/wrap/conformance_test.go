package wrap_test

import (
	"regexp"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/wrap"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// inverting flips every bit of the payloads whose lengths are odd. The suite's payloads do not
// compress, so it takes a wrapper like this to have it see changed ones.
var inverting = wrap.Hooks{
	Encode: func(_ int, _, payload []byte, out *wrap.Buffer) bool { return invert(payload, out) },
	Decode: func(_ int, _, payload []byte, out *wrap.Buffer) (bool, error) { return invert(payload, out), nil },
}

func invert(payload []byte, out *wrap.Buffer) bool {
	if len(payload)%2 == 0 {
		return false
	}
	inverted := make([]byte, len(payload))
	for i, b := range payload {
		inverted[i] = ^b
	}
	_, _ = out.Write(inverted) // it is no longer than the payload
	return true
}

// The example in examples/compress runs the whole suite.
func TestTwoWrappersThatChangePayloadsKeepTheFence(t *testing.T) {
	h := conformance.Sockets(func() btl.Transport { return fullHeader(tcp.Transport(), inverting) })
	chosen := regexp.MustCompile(`^contract/(sizes|loans|own-|close-loans|reset-loans|full-room|place-)|^local/(order|buffers|window-sizes)$`)
	report, err := conformance.Run(t.Context(), h, conformance.Options{Match: chosen.MatchString})
	if err != nil || report.Count(conformance.Pass) == 0 {
		t.Fatalf("no case has passed: %v", err)
	}
	for _, r := range report {
		if r.Status == conformance.Fail {
			t.Errorf("%s: %s", r.ID, r.Detail)
		}
	}
}
