package bulk

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestEveryWayDoesWhatTheBuiltInDoes(t *testing.T) {
	const room = 6 * MinSize
	source := make([]byte, room)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	for name, way := range map[string]func(dst, src []byte){"cached": copyCached, "streaming": stream, "chosen": new(Copier).Copy} {
		random := rand.New(rand.NewPCG(1, 0))
		for range 2000 {
			to, from := random.IntN(65), random.IntN(64)
			src := source[from:][:MinSize+random.IntN(room-MinSize-64)]
			got, want := make([]byte, room), make([]byte, room)
			way(got[to:], src)
			copy(want[to:], src)
			if !bytes.Equal(got, want) {
				t.Fatalf("%s: %d bytes from offset %d to offset %d gave the wrong bytes", name, len(src), from, to)
			}
		}
	}
}

// run makes a period of copies whose two ways take the given times, and returns how many streamed.
func (c *choice) run(cached, streaming float32) (streamed int) {
	for range period {
		streams, timed := c.next()
		perByte := cached
		if streams {
			streamed++
			perByte = streaming
		}
		if timed {
			c.took(streams, perByte)
		}
	}
	return streamed
}

func TestTheChoiceFollowsTheTrialsButNotOneThatIsSpoilt(t *testing.T) {
	const onlyTheTrial, allButTheTrial = 1, period - 1
	var c choice
	for i, step := range []struct {
		cached, streaming float32
		want              int
	}{
		{1, 0.9, onlyTheTrial}, // streaming must win clearly
		{1, 2, onlyTheTrial},
		{50, 2, onlyTheTrial},
		{1, 2, onlyTheTrial},
		{3, 1, onlyTheTrial}, // the two ranks have moved apart
		{3, 1, allButTheTrial},
		{3, 1, allButTheTrial},
		{3, 50, allButTheTrial},
		{3, 1, allButTheTrial},
		{1, 1, allButTheTrial},
		{1, 1, onlyTheTrial},
	} {
		if got := c.run(step.cached, step.streaming); got != step.want {
			t.Fatalf("in period %d, %d copies streamed, want %d", i, got, step.want)
		}
	}
}
