package netlab_test

import (
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/internal/testing/netlab"
)

var brisk = traffic{Pace: time.Millisecond}

// measure reports the median and the worst of a time that is taken on a new job
// each round, so that no round pays for the back-off of the one before.
func measure(b *testing.B, hosts func(site) site, round func(*job, site) time.Duration) {
	for _, tls := range tlsModes {
		b.Run("TLS_"+tls, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				lab := hosts(site{netlab.New(b), tls})
				j := start(b, lab, brisk)
				j.flows(200)
				times = append(times, round(j, lab))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
		})
	}
}

func bothHosts(lab site) site { return lab }

// pauseAfter returns the longest wait for a message, in either rank, around a fault.
func pauseAfter(j *job, fault func()) time.Duration {
	j.now()
	fault()
	rs := j.flows(500)
	j.finish()
	return max(rs[0].Pause, rs[1].Pause)
}

// BenchmarkPauseWithoutFault is what the other pauses are to be compared with.
func BenchmarkPauseWithoutFault(b *testing.B) {
	measure(b, bothHosts, func(j *job, _ site) time.Duration { return pauseAfter(j, func() {}) })
}

func BenchmarkPauseAfterReset(b *testing.B) {
	measure(b, bothHosts, func(j *job, lab site) time.Duration {
		return pauseAfter(j, func() {
			if lab.Lab[0].ResetConnections() == 0 {
				j.Fatal("no connection was reset")
			}
		})
	})
}

func BenchmarkPauseAfterSilence(b *testing.B) {
	for _, rail := range netlab.Rails {
		b.Run(rail, func(b *testing.B) {
			measure(b, bothHosts, func(j *job, lab site) time.Duration {
				return pauseAfter(j, func() {
					lab.Lab[0].Drop(rail)
					lab.Lab[1].Drop(rail)
				})
			})
		})
	}
}

// BenchmarkHealing times the return of a rail that was silent for three seconds.
func BenchmarkHealing(b *testing.B) {
	rail := netlab.Rails[0]
	measure(b, bothHosts, func(j *job, lab site) time.Duration {
		lab.Lab[0].Drop(rail)
		lab.Lab[1].Drop(rail)
		j.await("the rail to be given up", func(rs reports) bool { return rs.count(bml.PathDown, rail) > 0 })
		time.Sleep(3 * time.Second)
		lab.Lab[0].Heal()
		healed := time.Now()
		lab.Lab[1].Heal()
		j.carries(rail)
		defer j.finish()
		return time.Since(healed)
	})
}

func BenchmarkDeathWithProof(b *testing.B) {
	measure(b, site.oneHost, func(j *job, _ site) time.Duration { return j.kill() })
}

// BenchmarkBandwidth streams one way over rails whose rates are limited.
func BenchmarkBandwidth(b *testing.B) {
	for _, c := range []struct {
		name     string
		megabits []int
	}{
		{"1000Mbit", []int{1000}},
		{"1000+1000Mbit", []int{1000, 1000}},
		{"1000+250Mbit", []int{1000, 250}},
	} {
		b.Run(c.name, func(b *testing.B) {
			lab, interfaces := site{netlab.New(b), "auto"}, "RAILYARD_INTERFACES="
			for i, rate := range c.megabits {
				lab.Lab[0].Limit(netlab.Rails[i], rate)
				interfaces += netlab.Rails[i] + ","
			}
			j := start(b, lab, traffic{Bulk: true}, interfaces[:len(interfaces)-1])
			before := j.await("speeds to settle", func(rs reports) bool { return rs[1].Received > 100 })
			begin := time.Now()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			bytes := j.ask(1).Bytes - before[1].Bytes
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(bytes)*8/1e6/time.Since(begin).Seconds(), "Mbit/s")
			j.finish()
		})
	}
}
