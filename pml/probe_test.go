package pml

import (
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/opstate"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// arriveTagged has a message of rank 1's arrive on the world.
func (r *rig) arriveTagged(tag int, payload []byte) {
	m := r.envelope(worldID)
	m.Tag = uint32(tag)
	r.arrive(r.header(wire.Eager{Envelope: m}.Encode()), payload)
}

func TestAMessageAnswersEveryProbeThatItFitsAndNoOther(t *testing.T) {
	r := newRig(t, trustedRail)
	c := r.World()
	var fitting, others []*op
	for tag := range 100 {
		others = append(others, c.post(opProbe, nil, Layout{}, 1, tag), c.post(opProbe, nil, Layout{}, 0, 100))
		fitting = append(fitting, c.post(opProbe, nil, Layout{}, []int{1, AnySource}[tag%2], []int{100, 100, AnyTag}[tag%3]))
	}
	r.arriveTagged(100, []byte("abc"))
	for i, o := range fitting {
		if want := (Status{Source: 1, Tag: 100, Count: 3}); !o.is(opstate.Done) || o.status != want {
			t.Fatalf("probe %d is %v with %+v, want %+v", i, o.state.State(), o.status, want)
		}
	}
	for i, o := range others {
		if !o.is(opstate.Posted) {
			t.Fatalf("probe %d, which the message does not fit, is %v", i, o.state.State())
		}
	}
}

func TestALoopOfIprobeCountsEachFailureAndFindsItsMessage(t *testing.T) {
	for _, source := range []int{1, AnySource} {
		r := newRig(t, trustedRail)
		c := r.World()
		r.arriveTagged(1, nil)
		const failures = 100
		for range failures {
			if _, found, err := c.Iprobe(source, 2); found || err != nil {
				t.Fatalf("source %d: found %v, with %v", source, found, err)
			}
		}
		r.arriveTagged(2, []byte("ab"))
		status, found, err := c.Iprobe(source, 2)
		if want := (Status{Source: 1, Tag: 2, Count: 2}); !found || err != nil || status != want {
			t.Errorf("source %d: found %v, with %+v and %v", source, found, status, err)
		}
		if got, _ := r.waiters.log.FailedTests(); got != failures {
			t.Errorf("source %d: %d failures were counted, want %d", source, got, failures)
		}
	}
}

// BenchmarkProbesThatWait answers probes with distinct tags, the newest first. The time for each
// must not grow with their number.
func BenchmarkProbesThatWait(b *testing.B) {
	for name, n := range map[string]int{"1000": 1000, "10000": 10000} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, trustedRail)
			c, probes := r.World(), make([]*op, n)
			for b.Loop() {
				for tag := range probes {
					probes[tag] = c.post(opProbe, nil, Layout{}, 1, tag)
				}
				for tag := n - 1; tag >= 0; tag-- {
					r.arriveTagged(tag, nil)
					probes[tag].release()
					r.expect(c.Irecv(nil, Layout{}, 1, tag), nil)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/probe")
		})
	}
}
