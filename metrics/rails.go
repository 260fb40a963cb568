package metrics

import (
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
)

// rails sums the paths of each rail. A series for each path would make a job's
// series grow as the square of its ranks.
type rails struct {
	up, pathsDown, refused, frames, bytes *prometheus.Desc

	mu   sync.Mutex
	last map[path]traffic   // at the last scrape, for the paths that had any
	sent map[string]traffic // by rail
}

type path struct {
	rail string
	peer int
}

type traffic struct{ frames, bytes uint64 }

func newRails(labels prometheus.Labels) *rails {
	desc := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(prefix+"rail_"+name, help, []string{"rail"}, labels)
	}
	return &rails{
		up:        desc("up", "1, or 0 once the rail has failed for good."),
		pathsDown: desc("paths_down", "Peers to which the rail's path has failed and not healed."),
		refused:   desc("refused_total", "Strangers that the rail has turned away."),
		frames:    desc("sent_frames_total", "Frames that the rail has accepted."),
		bytes:     desc("sent_bytes_total", "Payload that the rail has accepted, without remote memory."),
		last:      make(map[path]traffic),
		sent:      make(map[string]traffic),
	}
}

func (r *rails) describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{r.up, r.pathsDown, r.refused, r.frames, r.bytes} {
		out <- desc
	}
}

func (r *rails) collect(rt *mpi.Runtime) (all []prometheus.Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	down := make(map[string]int)
	for peer := range rt.World().Size() {
		for _, p := range rt.Paths(peer) {
			r.count(path{p.Rail, peer}, traffic{p.FramesSent, p.BytesSent})
			if p.Role == bml.Down {
				down[p.Rail]++
			}
		}
	}
	for _, t := range rt.Transports() {
		for _, rail := range t.Rails {
			label, up := labelOf(rail.Name), 1.0
			if rail.Failed != nil {
				up = 0
			}
			all = append(all,
				sample(r.up, prometheus.GaugeValue, up, label),
				sample(r.pathsDown, prometheus.GaugeValue, float64(down[rail.Name]), label),
				sample(r.refused, prometheus.CounterValue, float64(rail.Refused), label),
				sample(r.frames, prometheus.CounterValue, float64(r.sent[rail.Name].frames), label),
				sample(r.bytes, prometheus.CounterValue, float64(r.sent[rail.Name].bytes), label))
		}
	}
	return all
}

// count adds what a path has sent since the last scrape to its rail. A path starts
// again from nothing when its peer is removed, and a counter must not fall.
func (r *rails) count(p path, now traffic) {
	last := r.last[p]
	if now == last {
		return
	}
	if now.frames < last.frames || now.bytes < last.bytes {
		last = traffic{}
	}
	sum := r.sent[p.rail]
	r.sent[p.rail] = traffic{sum.frames + now.frames - last.frames, sum.bytes + now.bytes - last.bytes}
	r.last[p] = now
}

// labelOf quotes a name that is not UTF-8, as an interface's may be and a label may not.
func labelOf(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}
