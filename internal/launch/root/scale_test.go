package root

import (
	"crypto/rand"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestMessagesAtTheStartDoNotGrowWithTheRanks(t *testing.T) {
	var counts []int64
	for _, share := range []int{1, 500} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, Config{Shares: slices.Repeat([]int{share}, 8)})
			all := s.joinAll(8)
			synctest.Wait()
			if s.run.fence.roster == nil {
				t.Error("the ranks have not met")
			}
			counts = append(counts, all[5].messages.Load())
			s.succeed(all...)
		})
	}
	if counts[0] != counts[1] {
		t.Errorf("a machine of one rank has had %d messages, and one of many %d", counts[0], counts[1])
	}
}

// BenchmarkStart takes a root through the start and the end of 100,000 ranks on 1,000 machines. The
// launchers are puppets, and there is no network and no TLS. A card compresses to about as much as a real one.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		s := newStage(b, Config{Shares: slices.Repeat([]int{100}, 1000)})
		s.card = func(int) []byte {
			card := make([]byte, 128)
			rand.Read(card[:48])
			return card
		}
		all := s.joinAll(1000)
		for met := make(chan bool); ; time.Sleep(time.Millisecond) {
			s.loop.Do(func() { met <- s.run != nil && s.run.fence.roster != nil })
			if <-met {
				break
			}
		}
		s.succeed(all...)
		b.ReportMetric(float64(all[1].bytes.Load())/(1<<20), "MiB/machine")
	}
}
