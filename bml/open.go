package bml

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"

	"github.com/railyard-mpi/railyard/btl"
)

// Open opens the transports of cfg, and starts their modules. ctx bounds the call only.
// The manager reaches no rank, not even its own, until AddPeers.
func Open(ctx context.Context, cfg Config, owner Owner) (*Manager, error) {
	if err := check(&cfg); err != nil {
		return nil, err
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.PeerTimeout == 0 {
		cfg.PeerTimeout = DefaultPeerTimeout
	}
	m := &Manager{cfg: cfg, owner: owner, known: make([]identity, cfg.Size), routes: make([]*Route, cfg.Size)}
	m.inbox.Init(owner.Wake)
	for _, use := range cfg.Transports {
		if err := guard("opening", func() error { return m.open(ctx, use) }); err != nil {
			return nil, errors.Join(fmt.Errorf("transport %q: %w", use.Transport.Name, err), m.Close())
		}
	}
	for _, r := range m.rails {
		err := guard("starting", func() error {
			r.start()
			return nil
		})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("transport %q: %w", r.transport.name, err), m.Close())
		}
	}
	return m, nil
}

// guard turns a transport's panic into an error. It is only for opening and closing,
// because a panic in between leaves a module in an unknown state.
func guard(doing string, f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("it panicked while %s: %v", doing, v)
		}
	}()
	return f()
}

func check(cfg *Config) error {
	switch {
	case cfg.Size < 1 || cfg.Size > MaxRanks:
		return fmt.Errorf("a job has from 1 to %d ranks, not %d", MaxRanks, cfg.Size)
	case cfg.Rank < 0 || cfg.Rank >= cfg.Size:
		return fmt.Errorf("there is no rank %d in a job of %d", cfg.Rank, cfg.Size)
	case len(cfg.Secret) == 0:
		return errors.New("the job's secret is empty")
	case len(cfg.Node) > maxNodeName:
		return fmt.Errorf("the node name has %d bytes; the limit is %d", len(cfg.Node), maxNodeName)
	case len(cfg.Transports) > maxTransports:
		return fmt.Errorf("%d transports were given; the limit is %d", len(cfg.Transports), maxTransports)
	case cfg.TLS && cfg.NoTLS:
		return errors.New("both TLS and NoTLS are set")
	case cfg.PeerTimeout < 0:
		return fmt.Errorf("the peer timeout %v is negative", cfg.PeerTimeout)
	}
	declared := make([]btl.Transport, len(cfg.Transports))
	for i, use := range cfg.Transports {
		declared[i] = use.Transport
	}
	return btl.Validate(declared...)
}

// open adds the rails of one transport. A transport that cannot work here is left out, unless
// it was named or the user can mend the cause. One that breaks the contract is always an error.
func (m *Manager) open(ctx context.Context, use Use) error {
	cfg, err := m.transportConfig(use)
	if err != nil {
		return err
	}
	t := &transport{name: use.Transport.Name, summary: use.Transport.Summary}
	m.transports = append(m.transports, t)
	modules, err := use.Transport.Open(ctx, cfg)
	if err == nil && len(modules) == 0 {
		err = errors.New("it found no rail")
	}
	if err == nil && m.cfg.TLS {
		err = admitOnlyConfidential(modules)
	}
	if err != nil {
		t.err = err
		if use.Named || errors.Is(err, btl.ErrSetting) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			return m.withRemedy(err)
		}
		m.cfg.Logger.Debug("transport left out", "transport", t.name, "reason", err)
		return nil
	}
	for _, module := range modules {
		if module != nil {
			t.rails = append(t.rails, &rail{m: m, module: module, transport: t, index: len(t.rails), reach: reach{size: m.cfg.Size}})
		}
	}
	m.rails = append(m.rails, t.rails...)
	switch {
	case slices.Contains(modules, nil):
		return errors.New("it opened a nil module")
	case len(modules) > btl.MaxRails:
		return fmt.Errorf("it opened %d modules; the limit is %d", len(modules), btl.MaxRails)
	}
	for _, r := range t.rails {
		if err := r.describe(); err != nil {
			return err
		}
	}
	return nil
}

// admitOnlyConfidential closes all of a transport's modules if any lets its frames
// be read. Keeping the others would change which of them the peers pair with.
func admitOnlyConfidential(modules []btl.Module) error {
	if slices.Contains(modules, nil) || !slices.ContainsFunc(modules, func(m btl.Module) bool { return !m.Info().Confidential }) {
		return nil
	}
	for _, m := range modules {
		_ = m.Close() // it was never started, so nothing is lost
	}
	return errors.New("it does not encrypt, and the job asks for TLS")
}

// transportConfig returns a transport's Config, with a key of its own derived from the job's secret.
func (m *Manager) transportConfig(use Use) (*btl.Config, error) {
	settings, err := btl.ParseSettings(use.Transport.Settings, use.Settings)
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, m.cfg.Secret, nil, "railyard transport "+use.Transport.Name, 32)
	if err != nil {
		return nil, err
	}
	return &btl.Config{
		Rank: m.cfg.Rank, Size: m.cfg.Size, Incarnation: m.cfg.Incarnation, Node: m.cfg.Node,
		Key:        [32]byte(key),
		Interfaces: m.cfg.Interfaces, Excluded: m.cfg.Excluded, Listener: m.cfg.Listener,
		TLS:      m.cfg.TLS,
		AutoTLS:  !m.cfg.TLS && !m.cfg.NoTLS,
		Named:    use.Named,
		Logger:   m.cfg.Logger.With("transport", use.Transport.Name),
		Settings: settings,
	}, nil
}
