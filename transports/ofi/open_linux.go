package ofi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/pairing"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/stage"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

const (
	// priority is above tcp's, which so stands by, and below shm's.
	priority = (btl.PriorityNetwork + btl.PriorityNode) / 2
	// maxPayload is the longest payload of a frame, and the longest piece of a
	// transfer, unless the provider asks for less.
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
	// hardware says that a NIC moves the bytes. It checks them, and it stops
	// writing into a region the moment that the registration is closed.
	hardware bool
	// reads says that fi_read is safe. Before 1.18 the tcp provider frees a read
	// twice, and crashes, if it closes a connection with half of the answer taken.
	reads bool
}

func open(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
	return openWith(ctx, cfg, func(*profile) {})
}

// openWith lets adjust change each profile, so that what only hardware would
// need can be run on a software provider.
func openWith(ctx context.Context, cfg *btl.Config, adjust func(*profile)) ([]btl.Module, error) {
	want := wishOf(cfg)
	if err := want.worthLoading(os.DirFS("/sys/class")); err != nil {
		return nil, err
	}
	library, err := fabric.Load(cfg.Settings.Text(librarySetting))
	if err != nil {
		return nil, fmt.Errorf("%w; install libfabric, or set RAILYARD_OFI_LIBRARY", err)
	}
	offers, release, err := library.Offers(want.provider)
	if err != nil {
		return nil, err
	}
	defer release()
	if len(offers) == 0 {
		return nil, noProvider(library, want.provider, cfg.Settings)
	}
	if offers, err = want.choose(offers); err != nil {
		return nil, err
	}

	var (
		rails    []*module
		cards    []wire.Card
		failures []error
	)
	for _, offer := range offers {
		p := profile{Offer: offer, hardware: isHardware(&offer), reads: offer.Core() != "tcp" || !library.Before(1, 18)}
		adjust(&p)
		var m *module
		if err = ctx.Err(); err == nil {
			m, err = openRail(cfg, &p)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("provider %s, domain %s: %w", offer.Provider, offer.Domain, err))
			continue
		}
		m.info.Notes = p.notes(library, m.alarm.sleeps())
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
	if payload < btl.MinPayloadLimit {
		return nil, fmt.Errorf("its messages stop at %d bytes", p.MessageLimit)
	}
	endpoint, err := p.Open(cfg.Size, stage.MaxSlots)
	if err != nil {
		return nil, err
	}
	m := &module{
		self: wire.Identity{Rank: uint32(cfg.Rank), Incarnation: cfg.Incarnation},
		node: cfg.Node, key: cfg.Key, logger: cfg.Logger, info: p.info(payload),
		endpoint: endpoint, injectLimit: min(p.InjectLimit, maxInject), rmaPiece: min(maxPayload, p.MessageLimit),
		rmaReads: p.reads, rmaWrites: p.hardware,
		paths: make([]*path, cfg.Size), tickets: make(map[uint64]*path), regions: make(map[wire.RegionID]*region),
	}
	m.card = m.key.SealCard(wire.Card{
		Host: fmt.Sprintf("%x", pairing.Host()), Provider: p.Provider, Network: p.Network, Format: p.Format, IP: p.IP, Address: endpoint.Name(),
	})
	var register func([]byte) (*fabric.Registration, error)
	if p.Mode&fabric.Local != 0 {
		register = func(slab []byte) (*fabric.Registration, error) { return endpoint.Register(slab, fabric.ForOperations) }
	}
	if m.pool, err = stage.New[use](max(payload+messageOverhead, m.rmaPiece), register); err != nil {
		return nil, errors.Join(err, endpoint.Close(nil))
	}
	if err = m.alarm.open(endpoint); err == nil {
		m.inbox.vacancies = max(1, min(receives, p.ReceiveLimit))
		err = m.replenish()
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (p *profile) info(payload int) btl.Info {
	info := btl.Info{
		Rail: p.Domain, Priority: priority, Delivery: btl.Sound, Polled: true, Revocable: true, MaxPayload: payload,
		Confidential: isLocal(p.Provider), Latency: 10 * time.Microsecond, Bandwidth: 1e9,
	}
	if p.hardware || isLocal(p.Provider) {
		info.Intact, info.Latency, info.Bandwidth = true, 2*time.Microsecond, 10e9
	}
	return info
}

func (p *profile) notes(library *fabric.Library, sleeps bool) []string {
	notes := []string{fmt.Sprintf("libfabric %s, provider %s, inject up to %d bytes, mr_mode %v", library.Version(), p.Provider, p.InjectLimit, p.Mode)}
	if !sleeps {
		notes = append(notes, fmt.Sprintf("the provider has no wait descriptor, so an idle rank looks for work every %v to %v", shortestNap, longestNap))
	}
	return notes
}
