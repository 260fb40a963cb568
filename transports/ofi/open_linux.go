package ofi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/pairing"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/regcache"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/stage"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

const (
	// priority is above tcp's, which so stands by, and below shm's.
	priority = (btl.PriorityNetwork + btl.PriorityNode) / 2
	// maxPayload is the longest payload of a frame, and the longest piece of a
	// staged transfer, unless the provider asks for less.
	maxPayload = 64 << 10
	// messageOverhead is what a message holds besides one such payload.
	messageOverhead = wire.PrefixSize + wire.RecordOverhead + btl.MaxHeader
	// maxInject is the longest message to inject. A longer one is sent from its
	// slot, where it counts against its own path and not the provider's buffers.
	maxInject = 4096
	// rxmPacket is the longest message that ofi_rxm sends in one piece. In 1.17,
	// a connection that breaks between two segments of a longer one sends the
	// receiver into an endless loop, and its rendezvous leaks registrations.
	rxmPacket = 16 << 10
)

// A profile is how a rail is to be run.
type profile struct {
	fabric.Offer
	traits
	distance int // see machine.distances
	// staged says that the provider must not be given the program's memory.
	staged bool
}

// since reports whether the library has a trait that holds from some version on.
func (p *profile) since(v fabric.Version) bool { return v != 0 && p.Version() >= v }

func open(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
	want := wishOf(cfg, thisMachine())
	if err := want.worthLoading(); err != nil {
		return nil, err
	}
	library, err := fabric.Load(cfg.Settings.Text(librarySetting), want.keepsCache())
	if err != nil {
		return nil, fmt.Errorf("%w; install libfabric, or set RAILYARD_OFI_LIBRARY", err)
	}
	offers, release, err := library.Offers(want.provider)
	if err != nil {
		return nil, err
	}
	defer release()
	if len(offers) == 0 {
		return nil, want.noProvider(library)
	}
	if offers, err = want.choose(offers); err != nil {
		return nil, err
	}

	var (
		rails    []*module
		cards    []wire.Card
		failures []error
	)
	distances := want.machine.distances(offers, cfg.Rank)
	for i, offer := range offers {
		p := profile{Offer: offer, traits: traitsOf(&offer), distance: distances[i], staged: library.Caches() || !offer.Mode.SuitsRMA()}
		var m *module
		if err = ctx.Err(); err == nil {
			m, err = openRail(cfg, &p)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("provider %s, domain %s: %w", offer.Provider, offer.Domain, err))
			continue
		}
		card, _ := m.key.UnsealCard(m.card) // as peers will read it
		rails, cards = append(rails, m), append(cards, card)
	}
	if len(rails) == 0 {
		return nil, errors.Join(failures...)
	}
	for _, failure := range failures {
		rails[0].info.Notes = append(rails[0].info.Notes, "no rail on "+failure.Error())
	}
	modules := make([]btl.Module, len(rails))
	for i, m := range rails {
		m.rail, m.cards, modules[i] = i, cards, m
	}
	return modules, nil
}

func openRail(cfg *btl.Config, p *profile) (*module, error) {
	payload := min(maxPayload, p.MessageLimit-messageOverhead)
	if strings.HasSuffix(p.Provider, ";ofi_rxm") {
		payload = min(payload, rxmPacket-messageOverhead)
	}
	if p.Version() < p.blocksUntil {
		payload = min(p.InjectLimit, maxInject) - messageOverhead
	}
	if payload < btl.MinPayloadLimit {
		return nil, fmt.Errorf("its messages stop at %d bytes", p.MessageLimit)
	}
	endpoint, err := p.Open(fabric.Options{Peers: cfg.Size, Operations: stage.MaxSlots, Sleeps: p.since(p.wakes), Events: p.needsEvents})
	if err != nil {
		return nil, err
	}
	m := &module{
		self: wire.Identity{Rank: uint32(cfg.Rank), Incarnation: cfg.Incarnation},
		node: cfg.Node, key: cfg.Key, logger: cfg.Logger, info: p.info(payload),
		endpoint: endpoint, injectLimit: min(p.InjectLimit, maxInject), cache: regcache.New(endpoint.Register),
		paths: make([]*path, cfg.Size), tickets: make(map[uint64]*path), regions: make(map[wire.RegionID]region),
	}
	if m.pool, err = stage.New[use](payload+messageOverhead, m.registrar(p, fabric.ForMessages)); err != nil {
		return nil, errors.Join(err, endpoint.Close(nil))
	}
	if err = m.alarm.open(endpoint); err == nil {
		m.inbox.vacancies = max(1, min(receives, p.ReceiveLimit))
		err = m.replenish()
	}
	if err == nil {
		err = m.pool.Reserve()
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	card := wire.Card{Host: fmt.Sprintf("%x", pairing.Host()), Provider: p.Provider, Network: p.Network, Format: p.Format, IP: p.IP, Address: endpoint.Name()}
	if err := m.openRMA(p); err != nil {
		m.warnOfStaging(err)
	} else if m.seals != nil {
		card.Seals.Address, card.Seals.Key = m.seals.registration.Remote()
		card.Salt = m.seals.salt
	}
	m.card, m.info.Notes = m.key.SealCard(card), p.notes(m)
	return m, nil
}

// registrar returns what registers a pool's buffers, or nil if the provider needs no such thing.
func (m *module) registrar(p *profile, access fabric.Access) func([]byte) (*fabric.Registration, error) {
	if p.Mode&fabric.Local == 0 {
		return nil
	}
	return func(slab []byte) (*fabric.Registration, error) { return m.cache.Register(slab, access) }
}

// openRMA lets long transfers go directly, as far as the provider can be trusted with that.
func (m *module) openRMA(p *profile) error {
	reads, writes := p.since(p.reads) && !p.staged, p.writes
	if reads && p.emulates {
		emulatesReads, emulatesWrites := m.endpoint.Emulates()
		reads, writes = !emulatesReads, writes && !emulatesWrites
	}
	if !reads {
		return nil
	}
	operations, err := stage.New[operation](sealSize, m.registrar(p, fabric.ReadInto))
	if err != nil {
		return err
	}
	if err = operations.Reserve(); err == nil {
		m.seals, err = openSeals(m.endpoint)
	}
	if err != nil {
		return errors.Join(err, operations.Close())
	}
	m.rma = rma{
		reads: true, writes: writes, ordered: p.ordered, operations: operations,
		pieceLimit: min(maxPiece, p.MessageLimit-sealSize), capacity: min(stage.MaxSlots, p.TransmitLimit),
	}
	return nil
}

func (p *profile) info(payload int) btl.Info {
	info := btl.Info{
		Rail: p.Domain, Priority: priority, Delivery: btl.Sound, Polled: true, Revocable: true, MaxPayload: payload,
		Confidential: isLocal(p.Provider), Latency: 10 * time.Microsecond, Bandwidth: 1e9,
	}
	if p.nic || isLocal(p.Provider) {
		info.Intact, info.Latency, info.Bandwidth = true, 2*time.Microsecond, 10e9
	}
	info.Latency += time.Duration(p.distance) * 100 * time.Nanosecond
	return info
}

func (p *profile) notes(m *module) []string {
	notes := []string{
		fmt.Sprintf("libfabric %v, provider %s, inject up to %d bytes, mr_mode %v", p.Version(), p.Provider, p.InjectLimit, p.Mode),
		m.rma.describe(),
	}
	if !m.alarm.sleeps() {
		notes = append(notes, fmt.Sprintf("the provider has no descriptor that wakes a sleeper, so an idle rank looks for work every %v to %v", shortestNap, longestNap))
	}
	if p.aborts {
		notes = append(notes, "this provider ends the process when a peer does not answer")
	}
	return notes
}
