package contract_test

import (
	"bytes"
	"errors"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

var openingFlaws = []flaw{
	{"panics while opening", rule.Open, "open", "panic: no such device", sound, func(*broken) { panic("no such device") }},
	{"declares an impossible payload", rule.Info, "open", "MaxPayload is 7", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.MaxPayload = 7 }
	}},
	{"changes its config", rule.OpenConfig, "open-config", "the Config", sound, func(b *broken) { b.cfg.Interfaces[0].Name = "mine" }},
	{"changes its info", rule.Info, "info-constant", "Latency", sound, func(b *broken) {
		var calls time.Duration
		b.info = func(i *btl.Info) { calls++; i.Latency = calls }
	}},
	{"shares memory between nodes", rule.Node, "reach-nodes", "on the nodes", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			peers[0].Node = b.cfg.Node
			return b.Module.AddPeers(peers)
		}
	}},
	{"has a capital in its name", rule.Declaration, "open", "lower-case", sound, nil},
	{"names two rails alike", rule.RailName, "open", "both rail", reference.Options{Rails: 2}, func(b *broken) {
		b.info = func(i *btl.Info) { i.Rail = "eth0" }
	}},
	{"offers nothing", rule.NoFrames, "open", "neither frames nor", reference.Options{MemoryOnly: true}, func(b *broken) { b.noMemory = true }},
	{"lives by the context of Open", rule.OpenContext, "open-context", "canceled", sound, func(b *broken) { b.failSends(b.ctx.Err) }},
	{"opens one rank at a time", rule.OpenMany, "open-concurrent", "device busy", sound, func(b *broken) {
		if b.job.flag.Swap(true) {
			panic("device busy")
		}
		time.Sleep(time.Millisecond)
		b.job.flag.Store(false)
	}},
	{"keeps its sinks in a global table", rule.OpenMany, "open-two-jobs", "nobody sent", sound, func(b *broken) {
		b.starting = func() { b.everyJob.sinks.Store(b.cfg.Rank, b.sink) }
		b.frame = func(from int, header, payload []byte) {
			sink, _ := b.everyJob.sinks.Load(b.cfg.Rank)
			if sink != b.sink {
				header = bytes.Repeat([]byte{1}, len(header))
			}
			b.sink.Frame(from, header, payload)
		}
	}},
	{"has a long card", rule.Card, "card-size", "the limit is", sound, func(b *broken) {
		b.card = func() []byte { return make([]byte, btl.MaxCard+1) }
	}},
	{"makes its card in Start", rule.BeforeStart, "before-start", "before Start", sound, func(b *broken) {
		b.card = func() []byte { return nil }
		b.starting = func() { b.card = nil }
	}},
	{"resets a path to dump it", rule.Dump, "dump", "gave up waiting", sound, func(b *broken) {
		b.dumping = func() { b.Module.Reset(1) }
	}},
	{"keeps a rank in 16 bits", rule.Rank, "config-rank", "as coming from rank 2", sound, func(b *broken) {
		b.frame = func(from int, header, payload []byte) { b.sink.Frame(int(uint16(from)), header, payload) }
	}},
	{"divides by the number of its peers", rule.Size, "config-size", "divide by zero", sound, func(b *broken) { _ = 4096 / (b.cfg.Size - 1) }},
	{"keeps an incarnation in 16 bits", rule.Incarnation, "config-incarnation", "another incarnation", sound, func(b *broken) {
		b.change(func(cfg *btl.Config) { cfg.Incarnation &= 0xFFFF })
		b.changePeers(func(p *btl.Peer) { p.Incarnation &= 0xFFFF })
	}},
	{"compares the starts of node names", rule.Node, "reach-nodes", "on the nodes", sound, func(b *broken) {
		b.change(func(cfg *btl.Config) { cfg.Node = cfg.Node[:min(len(cfg.Node), 64)] })
		b.changePeers(func(p *btl.Peer) { p.Node = p.Node[:min(len(p.Node), 64)] })
	}},
	{"uses half the key", rule.Key, "config-key", "the wrong key", sound, func(b *broken) {
		b.change(func(cfg *btl.Config) { clear(cfg.Key[:16]) })
	}},
	{"claims secrecy under TLS", rule.TLS, "config-tls", "in the clear", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Confidential = b.cfg.TLS }
	}},
	{"cannot send if any device is excluded", rule.Excluded, "config-excluded", "no device", sound, func(b *broken) {
		if len(b.cfg.Excluded) > 0 {
			b.failSends(func() error { return errors.New("no device") })
		}
	}},
	{"cannot send under AutoTLS", rule.AutoTLS, "config-auto-tls", "no cipher", sound, func(b *broken) {
		if b.cfg.AutoTLS {
			b.failSends(func() error { return errors.New("no cipher") })
		}
	}},
	{"wants checksums at one end", rule.AgreesIntact, "reach-intact", "only one end", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			reach := b.Module.AddPeers(peers)
			reach.NotIntact.SetTo(0, b.cfg.Rank == 0)
			return reach
		}
	}},
	{"works only when it is named", rule.Named, "config-named", "not set up", sound, func(b *broken) {
		if !b.cfg.Named {
			b.failSends(func() error { return errors.New("not set up") })
		}
	}},
	{"logs its key", rule.Logger, "config-logger", "the key was logged", sound, func(b *broken) { b.cfg.Logger.Debug("opening", "key", b.cfg.Key) }},
	{"divides by a setting", rule.Settings, "config-settings", "divide by zero", sound, func(b *broken) { _ = 64 / b.cfg.Settings.Int("depth") }},
}

var peerFlaws = []flaw{
	{"gives no reasons", rule.Reasons, "reach-reasons", "want one or the other", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach { return btl.Reach{Bits: b.Module.AddPeers(peers).Bits} }
	}},
	{"trusts a card", rule.Cards, "reach-bad-cards", "index out of range", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			_ = peers[0].Cards[0][3]
			return b.Module.AddPeers(peers)
		}
	}},
	{"ignores the key", rule.Stranger, "stranger", "the wrong key", sound, func(b *broken) {
		cfg := *b.cfg
		cfg.Key = [32]byte{}
		b.cfg = &cfg
	}},
	{"ignores incarnations", rule.NotAdded, "unknown-incarnation", "another incarnation", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			peers[0].Incarnation = 0
			return b.Module.AddPeers(peers)
		}
	}},
	{"remembers a removed peer", rule.Removed, "remove-peer", "had been removed", sound, func(b *broken) {
		b.removePeer = func(rank int) { b.Module.Reset(rank) }
	}},
	{"claims a peer that it cannot reach", rule.Reach, "reach", "nil pointer", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			reach := b.Module.AddPeers(peers)
			for i := range peers {
				reach.Set(i, nil)
			}
			return reach
		}
	}},
	{"sets the bit of the rank", rule.Bits, "reach", "bit 3 is set", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			reach := b.Module.AddPeers(peers)
			if len(peers) == 3 && peers[0].Rank == 3 {
				reach.Set(3, nil)
			}
			return reach
		}
	}},
	{"reaches one way", rule.Pairs, "reach", "the other way", sound, func(b *broken) {
		b.changePeers(func(p *btl.Peer) {
			if b.cfg.Rank == 3 {
				p.Node = "elsewhere"
			}
		})
	}},
	{"takes a peer's first card on every rail", rule.Pairs, "reach-pairs", "and that sends to module", reference.Options{Rails: 2}, func(b *broken) {
		b.changePeers(func(p *btl.Peer) { p.Cards = p.Cards[:1] })
	}},
	{"loses what it sends to itself", rule.Self, "reach-self", "gave up waiting", sound, func(b *broken) {
		b.frame = func(from int, header, payload []byte) {
			if from != b.cfg.Rank {
				b.sink.Frame(from, header, payload)
			}
		}
	}},
	{"starts afresh in AddPeers", rule.ManyPeers, "reach-later", "gave up waiting", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			b.Module.Reset(1)
			return b.Module.AddPeers(peers)
		}
	}},
	{"has room for 64 peers", rule.ManyPeers, "reach-many", "is not reached", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach { return b.Module.AddPeers(peers[:min(len(peers), 64)]) }
	}},
	{"reports the peer that it removes", rule.Remove, "remove-peer", "RemovePeer led to Sink.Fail", sound, func(b *broken) {
		b.removePeer = func(rank int) {
			b.Module.RemovePeer(rank)
			b.sink.Fail(rank, errors.New("removed"))
		}
	}},
	{"hands up what had arrived from a removed peer", rule.Removed, "remove-arrived", "had been removed", sound, func(b *broken) { b.queueInbound() }},
	{"goes on with a batch from a removed peer", rule.Removed, "remove-arrived", "began after RemovePeer", eventDriven, func(b *broken) {
		b.removePeer = func(int) {}
	}},
	{"bars a removed rank for good", rule.Replace, "replace-peer", "does not reach", sound, func(b *broken) {
		b.removePeer = func(rank int) {
			b.Module.RemovePeer(rank)
			b.changePeers(func(p *btl.Peer) { p.Cards = [][]byte{nil} })
		}
	}},
	{"drops in silence what it accepted for a peer that refuses", rule.Sound, "unknown-rank", "gave up waiting", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			if result, err := b.Module.Send(rank, f); err == nil {
				return result, nil
			}
			return btl.Copied, nil
		}
	}},
	{"does not say whom a frame is for", rule.WrongRank, "wrong-address", "handed up at rank 2", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			reach := b.Module.AddPeers(peers)
			if b.cfg.Rank == 0 && peers[0].Rank == 1 && !reach.Bits.Test(0) {
				reach.Set(0, nil)
				b.send = func(_ int, f *btl.Frame) (btl.Result, error) { return b.Module.Send(2, f) }
			}
			return reach
		}
	}},
}
