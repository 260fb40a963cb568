package fabric

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A Shape describes a network. Its first rail must carry frames and reach every
// node. That rail always comes back, so a job can always finish.
type Shape struct {
	Rails []Rail
	// Crossed has the odd ranks open the rails in the reverse order, so that a rail's place at one
	// end does not tell its place at the other.
	Crossed bool
	// Incidents is the most resets, outages and the like that strike, and
	// IncidentRate the chance that a frame sets one off.
	Incidents    int
	IncidentRate float64
	// Outage bounds the sum of all silences, long stalls and stops.
	Outage time.Duration
}

// A Rail describes the module that each rank opens for it.
type Rail struct {
	Info btl.Info
	// Capacity is how many frames a path holds before it is full.
	Capacity int
	// Local rails reach only the same node.
	Local bool
	// OneCard has the ranks of a node share the bandwidth, in each direction. Otherwise every path has all of it.
	OneCard bool
	// Dials makes a path full while it opens.
	Dials bool
	// Gathers holds frames back for Frame.More.
	Gathers bool
	// Places hands Bulk frames up in pieces.
	Places bool
	// Prompt hands loans back inside Reset, and not afterwards.
	Prompt bool
	// Memory offers remote memory.
	Memory bool
	// RefusesLate reports a key that is stale or another rail's by Done, and not by Get or Put.
	RefusesLate bool
	// CopiesAtOnce calls Done inside Get and Put, if the rail is polled and shares memory.
	CopiesAtOnce bool
	// Maps never refuses to map memory that it shares.
	Maps bool
	// Chances for each frame. Those that Info rules out must be zero.
	Borrow, Loss, Repeat, Reorder, Corrupt, Stall float64
	// CopyFailure is the chance that a Get or a Put fails.
	CopyFailure float64
	// Flaw is what is wrong with the rail for good.
	Flaw Flaw
}

// RandomShape returns one to three rails that carry frames, and sometimes one
// that offers only memory. If outage is zero they have no faults.
func RandomShape(r *rand.Rand, outage time.Duration) Shape {
	s := Shape{Outage: outage}
	for i := range 1 + r.IntN(3) {
		rail := randomRail(r)
		rail.Info.Rail = string(rune('a' + i))
		rail.Local = i > 0 && rail.Info.Delivery == btl.Durable && coin(r)
		s.Rails = append(s.Rails, rail)
	}
	if r.IntN(8) == 0 {
		s.Rails = append(s.Rails, Rail{Memory: true, Local: true, Info: btl.Info{
			Rail: "m", Priority: btl.PriorityNode, Latency: time.Microsecond, Bandwidth: 1e10,
			Delivery: btl.Durable, Intact: true, SharesMemory: true, Revocable: coin(r), Polled: true,
		}})
	}
	s.addFaults(r)
	return s
}

// RandomStripedShape returns two to four rails of one priority, all with remote memory, over which
// a long copy is striped. Their frames are long, so that a copy that falls back to them is soon over.
func RandomStripedShape(r *rand.Rand, outage time.Duration) Shape {
	s := Shape{Outage: outage}
	delivery := oneOf(r, btl.Sound, btl.Sound, btl.Sound, btl.Durable)
	for i := range 2 + r.IntN(3) {
		rail := randomRail(r)
		rail.Memory, rail.Dials = true, coin(r)
		info := &rail.Info
		info.Rail, info.Priority = string(rune('a'+i)), btl.PriorityNetwork
		info.Delivery, info.Intact = delivery, true
		info.SharesMemory, info.Revocable = delivery == btl.Durable, r.IntN(4) > 0
		info.Bandwidth = oneOf[int64](r, 1e8, 1e9, 1e10)
		info.MaxPayload, info.ChunkSize = 64<<10, 0
		s.Rails = append(s.Rails, rail)
	}
	s.addFaults(r)
	s.IncidentRate *= 4 // few frames go with a copy, and only a frame sets an incident off
	s.VaryMemory(r)
	return s
}

// addFaults adds none to a shape that has no outage to spend.
func (s *Shape) addFaults(r *rand.Rand) {
	if s.Outage == 0 {
		return
	}
	s.Incidents, s.IncidentRate = r.IntN(7), oneOf(r, 0.003, 0.01, 0.05)
	for i := range s.Rails {
		s.Rails[i].addFaults(r)
	}
}

// VaryMemory picks among the ways in which remote memory may behave with nothing wrong.
func (s *Shape) VaryMemory(r *rand.Rand) {
	s.Crossed = r.IntN(3) == 0
	for i := range s.Rails {
		rail := &s.Rails[i]
		rail.RefusesLate = rail.Memory && coin(r)
		rail.CopiesAtOnce = rail.Info.SharesMemory && rail.Info.Polled && coin(r)
	}
}

func randomRail(r *rand.Rand) Rail {
	info := btl.Info{
		Priority:   oneOf(r, btl.PriorityNetwork, btl.PriorityNetwork, btl.PriorityNode),
		Latency:    time.Duration(oneOf(r, 1, 5, 20, 200, 1500)) * time.Microsecond,
		Bandwidth:  oneOf[int64](r, 1e7, 1e8, 1e9, 1e10),
		Delivery:   oneOf(r, btl.BestEffort, btl.Sound, btl.Sound, btl.Durable),
		Polled:     r.IntN(4) > 0,
		MaxPayload: oneOf(r, btl.MinPayloadLimit, 200, 512, 1024, 4096),
	}
	info.EagerLimit = oneOf(r, 0, 16, 64, btl.MinPayloadLimit)
	info.PipelineLimit = oneOf(r, 128, 300, 1024)
	info.ChunkSize = oneOf(r, 0, 0, 100, btl.MinPayloadLimit)
	info.Intact = r.IntN(4) == 0
	if info.Delivery == btl.Durable {
		info.Intact = r.IntN(8) > 0
	}
	rail := Rail{
		Capacity: oneOf(r, 1, 3, 16, 64),
		Dials:    info.Delivery != btl.BestEffort && coin(r),
		Gathers:  coin(r),
		Places:   info.Polled && r.IntN(4) > 0,
		Prompt:   coin(r),
		Memory:   info.Intact && info.Delivery != btl.BestEffort && coin(r),
		Borrow:   oneOf(r, 0, 0.5, 1),
	}
	info.SharesMemory = rail.Memory && info.Delivery == btl.Durable
	info.Revocable = rail.Memory && r.IntN(4) > 0
	rail.Info = info
	return rail
}

func (rail *Rail) addFaults(r *rand.Rand) {
	chance := func() float64 { return oneOf(r, 0, 0, 0.005, 0.03) }
	rail.Stall, rail.Reorder = chance(), chance()
	if rail.Info.Delivery == btl.BestEffort {
		rail.Loss, rail.Repeat, rail.Reorder = 2*chance(), 4*chance(), 8*chance()
	}
	if !rail.Info.Intact {
		rail.Corrupt = chance()
	}
	if rail.Memory {
		rail.CopyFailure = oneOf(r, 0, 0.05, 0.5)
	}
}

func coin(r *rand.Rand) bool { return r.IntN(2) == 0 }

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// String describes each rail on a line of its own.
func (s Shape) String() string {
	var b strings.Builder
	for _, rail := range s.Rails {
		fmt.Fprintf(&b, "%+v\n", rail)
	}
	fmt.Fprintf(&b, "crossed: %v; up to %d incidents, at %g of frames", s.Crossed, s.Incidents, s.IncidentRate)
	return b.String()
}
