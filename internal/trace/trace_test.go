package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEventsComeThroughWholeAndInOrder(t *testing.T) {
	var want, got []Event
	r := NewRecorder(func(batch []byte) {
		if len(batch) > MaxBatch {
			t.Errorf("a batch has %d bytes", len(batch))
		}
		for len(batch) > 0 {
			e, rest, err := cut(batch)
			if err != nil {
				t.Error(err)
			}
			got, batch = append(got, e), rest
		}
	})
	for i := range 5000 {
		e := Event{Kind(i % int(Lost)), i%2 == 0, r.Now(), r.Now(), i - 1, -i, uint32(i), 1 << 40, uint64(i), strings.Repeat("c", i%(maxName+1)), "Allreduce (\"mine\")"}
		want = append(want, e)
		r.Add(&e)
	}
	r.Close()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSlowLauncherCostsEventsAndIsToldHowMany(t *testing.T) {
	const total = 2 * maxWaiting * MaxBatch / (fixedSize + maxName)
	var kept, lost uint64
	first, slow := make(chan struct{}, 1), make(chan struct{})
	r := NewRecorder(func(batch []byte) {
		select {
		case first <- struct{}{}:
		default:
		}
		for <-slow; len(batch) > 0; {
			var e Event
			e, batch, _ = cut(batch)
			if e.Kind == Lost {
				lost += e.Number
			} else {
				kept++
			}
		}
	})
	e := Event{Comm: strings.Repeat("c", maxName)}
	r.Add(&e)
	<-first
	for range total - 1 {
		r.Add(&e)
	}
	close(slow)
	r.Close()
	if lost == 0 || kept+lost != total {
		t.Errorf("of %d events %d were kept and %d lost", total, kept, lost)
	}
}

type brokenOutput struct{}

var errBroken = errors.New("broken")

func (brokenOutput) Write([]byte) (int, error) { return 0, errBroken }

func TestFailedOutputIsReported(t *testing.T) {
	if _, err := NewWriter(brokenOutput{}).Close(); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func FuzzTimelineIsAlwaysJSON(f *testing.F) {
	for kind := range kinds {
		f.Add((&Event{Kind: kind, Start: -5, Peer: -1 << 30, Comm: "\"},\n\\ \xff%d"}).append(nil))
	}
	f.Add([]byte{})
	f.Add(bytes.Repeat([]byte{3}, fixedSize))
	f.Fuzz(func(t *testing.T, batch []byte) {
		var out bytes.Buffer
		w := NewWriter(&out)
		_ = w.Add(Source{Rank: 1}, 0, batch) // it may be malformed
		if _, err := w.Close(); err != nil || !json.Valid(out.Bytes()) {
			t.Errorf("%v:\n%s", err, &out)
		}
	})
}
