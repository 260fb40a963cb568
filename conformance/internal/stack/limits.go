package stack

import (
	"cmp"
	"slices"
)

// limits are the sizes at which the stack changes protocol.
type limits struct{ eager, pipeline, chunk int }

// smallLimits fit every rail, and put each protocol within a few frames.
var smallLimits = limits{eager: 100, pipeline: 500, chunk: 128}

const smallUnexpected = 16 << 10

// limits applies the defaults that btl.Info documents.
func (j *Job) limits() limits {
	if j.Setup.Small {
		return smallLimits
	}
	const usual = 64 << 10
	info := best(j.Rails).Info
	payload := cmp.Or(info.MaxPayload, usual)
	return limits{cmp.Or(info.EagerLimit, min(payload, usual)), cmp.Or(info.PipelineLimit, usual), cmp.Or(info.ChunkSize, payload)}
}

// sizes returns the lengths of messages below, at and above each threshold, in
// rising order.
func (j *Job) sizes() []int {
	l := j.limits()
	// The first length that fills its last chunk, and needs a rendezvous.
	chunks := (max(l.eager, l.pipeline)/l.chunk + 1) * l.chunk
	sizes := []int{1, 8, 61, 3*max(l.eager, l.pipeline) + 7}
	for _, n := range []int{l.eager, l.pipeline, chunks} {
		sizes = append(sizes, max(1, n-1), n, n+1)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}
