package metrics

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// help explains the fields of mpi.Stats. One that is missing is a metric all the same.
var help = map[string]string{
	"MessagesSent":       "Messages sent, the library's own among them.",
	"MessagesReceived":   "Messages that have arrived, the library's own among them.",
	"RemoteReads":        "Messages that remote memory has moved here.",
	"AccessesDirect":     "One-sided accesses that remote memory has carried out.",
	"AccessesFramed":     "One-sided accesses that frames have carried out.",
	"PutsFenced":         "Puts that remote memory failed, and that waited for their key to be void.",
	"FramesResent":       "Frames sent again.",
	"ChunksResent":       "Chunks of long messages sent again.",
	"FramesDuplicate":    "Frames dropped because they had arrived before.",
	"FramesCorrupt":      "Frames dropped because they were damaged.",
	"PendingOperations":  "Operations that have started, and that no wait or test has reported.",
	"UnexpectedMessages": "Messages that no receive has taken.",
	"UnexpectedBytes":    "Memory of the messages that no receive has taken, with bookkeeping.",
	"KeptBytes":          "Payload of the frames kept for retransmission.",
	"EarlyBytes":         "Size of the frames that arrived ahead of their turn.",
	"LogBytes":           "Heap that the log for replay takes.",
	"SpilledBytes":       "Files that the log for replay takes.",
}

// A field is a field of mpi.Stats as a metric.
type field struct {
	index int
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	unit  float64 // how many of the field's units make one of the metric's
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)

// fieldsOf derives a metric from each of a struct's integers, so that none can be
// forgotten. An unsigned one is a counter and a signed one a gauge, and a
// time.Duration is in seconds. A test makes sure that mpi.Stats has nothing else.
func fieldsOf(stats reflect.Type, labels prometheus.Labels) (fields []field) {
	for s := range stats.Fields() {
		f := field{index: s.Index[0], kind: prometheus.GaugeValue, unit: 1}
		name := prefix + strings.ToLower(wordStart.ReplaceAllString(s.Name, "${1}${3}_${2}${4}"))
		switch zero := reflect.Zero(s.Type); {
		case s.Type == reflect.TypeFor[time.Duration]():
			name, f.unit = name+"_seconds", float64(time.Second)
		case zero.CanUint():
			name, f.kind = name+"_total", prometheus.CounterValue
		case !zero.CanInt():
			continue
		}
		f.desc = prometheus.NewDesc(name, cmp.Or(help[s.Name], "The field "+s.Name+" of mpi.Stats."), nil, labels)
		fields = append(fields, f)
	}
	return fields
}

func (f field) read(stats reflect.Value) prometheus.Metric {
	v := stats.Field(f.index)
	if f.kind == prometheus.CounterValue {
		return sample(f.desc, f.kind, float64(v.Uint()))
	}
	return sample(f.desc, f.kind, float64(v.Int())/f.unit)
}
