package remote_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
)

const size = 16 << 20

// A pair is two ranks, of which rank 0 copies from the memory of rank 1.
type pair struct {
	*conntest.Network
	t        *testing.T
	endpoint remote.Endpoint
	copies   remote.Peer
	loan     reliable.Loan
	outcomes []error

	source, buf []byte
	exposure    remote.Exposure
}

func newPair(t *testing.T, rails int, crossed bool) *pair {
	rail := conntest.Trusted()
	rail.Memory, rail.Transport = true, "nic"
	p := &pair{t: t, loan: reliable.Loan{Token: 1}, source: make([]byte, size)}
	p.Network = conntest.New(t, conntest.Config{Rails: slices.Repeat([]conntest.Rail{rail}, rails), Crossed: crossed, PeerTimeout: time.Hour})
	p.endpoint.Done = func(_ btl.Token, err error) {
		p.loan.Out--
		p.outcomes = append(p.outcomes, err)
	}
	p.copies = p.endpoint.NewPeer(&p.Peer(0, 1).Conn)
	p.Peer(0, 1).OnPump = p.copies.Advance
	p.Ranks[0].OnDone = func(token btl.Token, err error) { p.endpoint.HandedBack(token, err) }
	_, _ = rand.NewChaCha8([32]byte{}).Read(p.source)
	p.exposure.Expose(p.Peer(1, 0).Conn.Route(), p.source, rails)
	return p
}

func (p *pair) start(put bool) *remote.Copy {
	p.t.Helper()
	p.buf, p.outcomes = make([]byte, size), nil
	c := p.copies.NewCopy(remote.Request{Offer: p.exposure.Offer(), Buf: p.buf, Put: put, Loan: &p.loan})
	if !c.Start() {
		p.t.Fatal("the copy did not start")
	}
	return c
}

func (p *pair) expectWhole() {
	p.t.Helper()
	if len(p.outcomes) != 1 || p.outcomes[0] != nil || p.loan.Out != 0 || !bytes.Equal(p.buf, p.source) {
		p.t.Fatalf("the outcomes are %v, with %d loans out, or the bytes differ", p.outcomes, p.loan.Out)
	}
}

func (p *pair) expectFailure() {
	p.t.Helper()
	if len(p.outcomes) != 1 || p.outcomes[0] == nil || p.loan.Out != 0 {
		p.t.Fatalf("the outcomes are %v, with %d loans out", p.outcomes, p.loan.Out)
	}
}

// run has each rail work through its pieces at so many bytes a millisecond, and returns how
// many milliseconds the copy took.
func (p *pair) run(speeds ...int) (took int) {
	credit := make([]int, len(speeds))
	for ; len(p.outcomes) == 0 && took < 10_000; took++ {
		p.Pass(time.Millisecond)
		for rail, speed := range speeds {
			credit[rail] += speed
			for {
				i := slices.IndexFunc(p.Copies(), func(c *conntest.Copy) bool { return c.Rail() == rail })
				if i < 0 {
					credit[rail] = 0
				}
				if i < 0 || credit[rail] < p.Copies()[i].Len() {
					break
				}
				credit[rail] -= p.Copies()[i].Len()
				p.Copies()[i].Finish()
			}
		}
	}
	return took
}

func TestRailsShareACopyByTheirSpeeds(t *testing.T) {
	for _, speeds := range [][]int{{100e3, 100e3}, {100e3, 100e3, 100e3}, {50e3, 200e3}, {400e3, 10e3}} {
		p, total := newPair(t, len(speeds), false), 0
		for _, speed := range speeds {
			total += speed
		}
		var took int
		for range 2 { // the first measures them
			p.start(false)
			took = p.run(speeds...)
			p.expectWhole()
		}
		if ideal := size / total; took > ideal*11/10+1 {
			t.Errorf("at speeds %v it took %d ms, and could have taken %d", speeds, took, ideal)
		}
	}
}

func TestRailsThatArePairedCrosswiseFindTheirKeysOnce(t *testing.T) {
	for rails := 2; rails <= 5; rails++ {
		p := newPair(t, rails, true)
		var took int
		for range 2 {
			p.start(false)
			took = p.run(slices.Repeat([]int{100e3}, rails)...)
			p.expectWhole()
		}
		if ideal := size / 100_000 / rails; took > ideal*11/10+1 {
			t.Errorf("%d rails took %d ms, and could have taken %d", rails, took, ideal)
		}
	}
}

func TestOneKeyFindsItsPath(t *testing.T) {
	p := newPair(t, 3, true)
	p.exposure.End()
	p.exposure.Expose(p.Peer(1, 0).Conn.Route(), p.source, 1)
	p.start(false)
	p.Settle()
	p.expectWhole()
}

func TestTheRestOfAGetMovesToTheRailThatIsLeft(t *testing.T) {
	p := newPair(t, 2, false)
	p.start(false)
	for len(p.Copies()) > 0 {
		if c := p.Copies()[0]; c.Rail() == 0 {
			c.End(errors.New("the cable was pulled"))
		} else {
			c.Finish()
		}
	}
	p.expectWhole()
}

func TestARailThatRefusesTheRightKeyOnceIsTriedAgain(t *testing.T) {
	p := newPair(t, 2, false)
	p.start(false)
	p.Copies()[0].End(&btl.Error{Scope: btl.ScopeOperation, Err: errors.New("no memory just now")})
	p.Settle()
	p.expectWhole()
	p.Run(2 * time.Second)
	p.start(false)
	for rail := range 2 {
		if !slices.ContainsFunc(p.Copies(), func(c *conntest.Copy) bool { return c.Rail() == rail }) {
			t.Errorf("rail %d has no piece", rail)
		}
	}
}

func TestStaleKeysFailACopyAndNotTheNext(t *testing.T) {
	p := newPair(t, 3, false)
	stale := slices.Clone(p.exposure.Offer())
	p.exposure.End()
	p.copies.NewCopy(remote.Request{Offer: stale, Buf: make([]byte, size), Loan: &p.loan}).Start()
	p.Settle()
	p.expectFailure()
	p.exposure.Expose(p.Peer(1, 0).Conn.Route(), p.source, 3)
	p.start(false)
	p.Settle()
	p.expectWhole()
}

func TestAPutEndsWithItsFirstFailureOnceAllPiecesAreBack(t *testing.T) {
	p := newPair(t, 2, false)
	p.start(true)
	p.Copies()[0].End(errors.New("the cable was pulled"))
	if len(p.outcomes) != 0 || len(p.Copies()) != 1 {
		t.Fatalf("the outcomes are %v, with %d pieces out", p.outcomes, len(p.Copies()))
	}
	p.Settle()
	p.expectFailure()
}

func TestAStoppedCopyKeepsItsLoanUntilItsPiecesAreBack(t *testing.T) {
	p := newPair(t, 2, false)
	p.start(false).Stop()
	for out := len(p.Copies()); out > 0; out-- {
		if p.loan.Out != 1 || len(p.Copies()) != out {
			t.Fatalf("%d loans and %d pieces are out, want 1 and %d", p.loan.Out, len(p.Copies()), out)
		}
		p.Copies()[0].Finish()
	}
	p.expectFailure()
}

func TestACopyThatNoModuleTakesHoldsNothing(t *testing.T) {
	p := newPair(t, 2, false)
	for _, m := range p.Ranks[0].Modules {
		m.Regions.CopyError = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("refused")}
	}
	if p.copies.NewCopy(remote.Request{Offer: p.exposure.Offer(), Buf: make([]byte, size), Loan: &p.loan}).Start() || p.loan.Out != 0 || p.outcomes != nil {
		t.Errorf("it started, or %d loans are out, or the outcomes are %v", p.loan.Out, p.outcomes)
	}
}
