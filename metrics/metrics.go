// Package metrics gives a rank's counters, and the state of its rails, to
// Prometheus. It is a package of its own so that only a program which imports it
// links Prometheus's client.
//
// Every name starts with "railyard_", and every series has the label "rank".
// Nothing is done between scrapes, and serving them is left to the program.
package metrics

import (
	"errors"
	"reflect"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/railyard-mpi/railyard/mpi"
)

const prefix = "railyard_"

// NewCollector returns a collector for one rank. Those of several ranks can share
// a registry. After the runtime is closed it goes on giving the last counts. The
// collector of a nil runtime is refused by a registry.
func NewCollector(rt *mpi.Runtime) prometheus.Collector {
	if rt == nil {
		return refused{prometheus.NewInvalidDesc(errors.New("metrics.NewCollector: the runtime is nil"))}
	}
	rank := prometheus.Labels{"rank": strconv.Itoa(rt.World().Rank())}
	return &collector{
		rt:     rt,
		fields: fieldsOf(reflect.TypeFor[mpi.Stats](), rank),
		failed: prometheus.NewDesc(prefix+"failed_ranks", "Ranks of the world that this rank knows to have died.", nil, rank),
		rails:  newRails(rank),
	}
}

type collector struct {
	rt     *mpi.Runtime
	fields []field
	failed *prometheus.Desc
	rails  *rails
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range c.fields {
		out <- f.desc
	}
	out <- c.failed
	c.rails.describe(out)
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := reflect.ValueOf(c.rt.Stats())
	for _, f := range c.fields {
		out <- f.read(stats)
	}
	out <- sample(c.failed, prometheus.GaugeValue, float64(len(c.rt.World().Failed())))
	for _, m := range c.rails.collect(c.rt) {
		out <- m
	}
}

// sample is prometheus.MustNewConstMetric that fails the scrape, and not the program.
func sample(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) prometheus.Metric {
	m, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return m
}

// refused is a collector whose description holds an error.
type refused struct{ desc *prometheus.Desc }

func (r refused) Describe(out chan<- *prometheus.Desc) { out <- r.desc }
func (refused) Collect(chan<- prometheus.Metric)       {}
