package metrics

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/railyard-mpi/railyard/mpi"
)

func TestEveryFieldOfStatsIsAMetric(t *testing.T) {
	stats := reflect.TypeFor[mpi.Stats]()
	if got := len(fieldsOf(stats, nil)); got != stats.NumField() {
		t.Errorf("only %d of the %d fields of Stats are metrics: make each an integer, or teach fieldsOf its type", got, stats.NumField())
	}
	for name := range help {
		if _, ok := stats.FieldByName(name); !ok {
			t.Errorf("there is help for %s, which is no field of Stats", name)
		}
	}
}

func TestAFieldsTypeDecidesItsMetric(t *testing.T) {
	stats := reflect.ValueOf(struct {
		FramesResent uint64
		Note         string
		OpenTCPPaths int
		LongestWait  time.Duration
	}{3, "", 4, 1500 * time.Millisecond})
	derived := prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, f := range fieldsOf(stats.Type(), nil) {
			out <- f.read(stats)
		}
	})
	const want = `
# HELP railyard_frames_resent_total Frames sent again.
# TYPE railyard_frames_resent_total counter
railyard_frames_resent_total 3
# HELP railyard_longest_wait_seconds The field LongestWait of mpi.Stats.
# TYPE railyard_longest_wait_seconds gauge
railyard_longest_wait_seconds 1.5
# HELP railyard_open_tcp_paths The field OpenTCPPaths of mpi.Stats.
# TYPE railyard_open_tcp_paths gauge
railyard_open_tcp_paths 4
`
	if err := testutil.CollectAndCompare(derived, strings.NewReader(want)); err != nil {
		t.Error(err)
	}
}
