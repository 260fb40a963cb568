package bml

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestWhenNoRailReachesAPeerEachSaysWhy(t *testing.T) {
	shm := network("shm", 2)
	shm.refuses = errors.New("on another node")
	s := tell(t, shm, network("tcp", 1))
	const want = "no path to rank 2 (node c): shm: on another node; tcp: the peer does not use this transport"
	if _, err := s.Route(2); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestTheErrorOfAnUnreachablePeerListsWhatWasLeftOut(t *testing.T) {
	xpmem, tcp := sharedMemory("xpmem"), network("tcp", 1)
	tcp.info.Confidential, xpmem.info.Confidential = true, true
	s := tellWith(t, Config{
		TLS:        true,
		Transports: []Use{opening("ofi", errors.New("no library")), using("plain", network("plain", 1))},
		LeftOut:    map[string]string{"udp": "it was not named", "netpoll": "it is opt-in", "tcp": "this is stale"},
	}, xpmem, tcp)
	s.RemovePeer(2)
	card := cardOf(2, "c", xpmem)
	card.modules = append(card.modules, moduleCards{transport: []byte("tcp")})
	s.add(card)
	want := "no path to rank 2 (node c): " + strings.Join([]string{
		"xpmem: it offers only remote memory, and no frames",
		"tcp: the peer could not open this transport, and railyard info on its node says why",
		"ofi was left out: no library",
		"plain was left out: it does not encrypt, and the job asks for TLS",
		"netpoll was left out: it is opt-in",
		"udp was left out: it was not named",
	}, "; ")
	if _, err := s.Route(2); err == nil || err.Error() != want {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}

func TestATimeoutListsWhatWasLeftOutOnlyIfThePeerWasNeverHeard(t *testing.T) {
	s := tellWith(t, Config{LeftOut: map[string]string{"udp": "it was not named"}}, network("a", 1))
	if err := s.route().TimeoutError(); !strings.HasSuffix(err.Error(), "a: silent; udp was left out: it was not named") {
		t.Errorf("before any answer: %v", err)
	}
	s.interest = Sending
	s.pass(time.Second)
	if err := s.route().TimeoutError(); !strings.HasSuffix(err.Error(), "a: silent") {
		t.Errorf("after an answer: %v", err)
	}
}
